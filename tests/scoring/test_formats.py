"""`werflow score` on the files that other systems, sclite and `werflow transcribe` write."""

import json
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from typer.testing import CliRunner

from werflow.cli import app
from werflow.common.errors import Problems, WerflowError
from werflow.corpus.inputs import read_inputs
from werflow.scoring.alternatives import count_best, parse
from werflow.scoring.tokens import Tokenizer
from werflow_runtime.segments import Word
from werflow_runtime.transcript import Transcript
from werflow_runtime.writers import WRITERS, printed, write_files

SAID, HEARD = ("the red door is open", "we like green tea"), "the red floor is open"
SRT = "1\n00:00:00,000 --> 00:00:02,000\n{}\n\n2\n00:00:02,000 --> 00:00:04,000\n{}\n".format
VTT = """WEBVTT - a title

NOTE not
spoken

first cue
00:00.000 --> 00:01.000 align:start
<v Ann>the <i>red</i></v>

NOTE nor this

second cue
00:01.000 --> 00:04.000
- floor&nbsp;is open
- we like green tea
"""
ROLLING = """WEBVTT

00:00:00.000 --> 00:00:02.000
the<00:00:00.500><c> red floor is open</c>

00:00:02.000 --> 00:00:04.000
the red floor is open
we<00:00:02.500><c> like green tea</c>
"""
SEGMENTS = [{"start": 0, "end": 2, "text": f" {HEARD}"}, {"start": 2, "end": 4, "text": SAID[1]}]
WHISPER_CPP = [{"offsets": {"from": 0, "to": 4000}, "text": f"{HEARD} {SAID[1]}"}]


@pytest.fixture(autouse=True)
def inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text, encoding="utf-8")


def score(*arguments):
    return CliRunner().invoke(app, ["score", *arguments], catch_exceptions=False)


def counts(*arguments):
    """The errors and the reference's words, for the last system."""
    return tuple(map(int, re.findall(r"\[ (\d+) / (\d+)", score(*arguments).stdout)[-1]))


def json_lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.mark.parametrize(
    "reference",
    [
        {"ref.srt": SRT(*SAID)},
        {"ref.txt": "{}\n\n{}\n".format(*SAID)},
        {"talk.ref": "talk A ann 0.0 2.0 <o,f0> {}\ntalk A ann 2.0 4.0 {}\n".format(*SAID)},
        {"ref.csv": "file,start,end,text\ntalk.wav,0,2,{}\ntalk.wav,2,4,{}\n".format(*SAID)},
    ],
    ids=min,
)
@pytest.mark.parametrize(
    "output",
    [
        {"hyp.srt": SRT(HEARD, SAID[1])},
        {"recut.txt": SRT("the red", f"floor is open\n{SAID[1]}")},
        {"hyp.vtt": VTT},
        {"youtube.vtt": ROLLING},
        {"lines.txt": f"{HEARD}\n{SAID[1]}\n"},
        {"wrapped.txt": "the red\nfloor is open we like green tea\n"},
        {"screen.txt": f"[00:00.000 --> 00:02.000] {HEARD}\n[00:02.000 --> 00:04.000] {SAID[1]}"},
        {"whisper.json": json.dumps({"text": "unused", "segments": SEGMENTS}, indent=1)},
        {"whisper.tsv": f"start\tend\ttext\n0\t2000\t{HEARD}\n2000\t4000\t{SAID[1]}\n"},
        {"cpp.json": json.dumps({"transcription": WHISPER_CPP})},
        {"api.json": json.dumps({"text": f"{HEARD} {SAID[1]}"})},
    ],
    ids=min,
)
def test_one_recording_in_any_two_formats(reference, output):
    write(reference | output)
    options = ["--no-ids"] if min(output) == "lines.txt" else []  # `the` and `we` could be ids
    assert counts(min(reference), min(output), *options) == (1, 9)


@pytest.mark.parametrize(
    "output",
    [
        {
            "nemo.json": json_lines(
                {"audio_filepath": "/x/a.wav", "text": SAID[0], "pred_text": HEARD}
            )
        },
        {"hyp.csv": f"id,Reference,Hypothesis\na,{SAID[0]},{HEARD}\n"},
        {"hyp.tsv": f"id\tprediction\na\t{HEARD}\n"},
        {"sheet.txt": f"id\ttext\na\t{HEARD}\n"},
        {"test.hyp": f"<s> {HEARD} </s> (a)\n"},
        {"paths.txt": f"clips/a.wav {HEARD}\n"},
        {"out/a.srt": SRT(HEARD, ""), "out/a.json": json.dumps({"segments": SEGMENTS[:1]})},
        {"out/a.wav.txt": HEARD},
    ],
    ids=min,
)
def test_a_systems_own_text_is_scored_under_the_references_ids(output):
    write({"ref.csv": "file,text\na.wav,{}\nb.wav,{}\n".format(*SAID)} | output)
    assert counts("ref.csv", min(output).partition("/")[0]) == (1 + 4, 9)


def test_one_manifest_may_be_both_sides():
    write({"n.json": json_lines({"audio_filepath": "a.wav", "text": SAID[0], "pred_text": HEARD})})
    assert counts("n.json", "n.json") == (1, 5)


@pytest.mark.parametrize(
    ("reference", "output", "options", "expected"),
    [
        ("The red door.\nWe like tea.\n", "The red floor.\nWe like tea.\n", [], (1, 6)),
        ("so it is\nso be it\nyes\n", "so it is\n\nyes\n", [], (3, 7)),
        ("Go on.\nYes.\n", "Go in.\nYes.\n", [], (1, 3)),
        ("hello world\n", "hallo world\n", [], (1, 2)),
        ("u1 so it is\nu2 yes\n", "u2 yes\nu1 so is\n", [], (1, 4)),
        ("ann\tso it is\nbob\tyes\n", "ann so is\nbob yes\n", [], (1, 4)),
        ("so it is\nyes\n", "ref so is yes\n", [], (1, 4)),
        ("ann so it is\nbob yes\n", "ann so is\nbob yes\n", ["--ids"], (1, 4)),
        ("ann so it is\nbob yes\n", "ann so is\nbob yes\n", ["--no-ids"], (1, 6)),
        ("u1 1 2 3 4\nu2 5 6 7 8\n", "u1 1 2 3 4\nu2 5 6 7 9\n", [], (1, 8)),
        ("u1 yes (laughs)\nu2 no (laughs)\n", "u1 yes\nu2 no (laughs)\n", [], (1, 4)),
    ],
)
def test_plain_lines_have_ids_only_if_the_files_show_it(reference, output, options, expected):
    write({"ref": reference, "hyp": output})
    assert counts("ref", "hyp", *options) == expected


@pytest.mark.parametrize(
    ("reference", "output", "message"),
    [
        ("ann so it is\nbob yes\n", "ann so is\nbob yes\n", "--ids or --no-ids"),
        ("{ a / b (u1)\n", "a (u1)\n", "ref:1: a brace opens"),
        ("My corpus\nu1 a\nu2 b\n", "u1 a\nu2 b\n", "ref:1: 'My' is not like"),
        ("u1 a b\n", "u1\tann\ta b\n", "hyp: it has 3 columns and no header"),
        ("a b\tu1\n", "a b\tu1\n", "ref: it has 2 columns and no header"),
        ("u1 a b\n", "id,text,mine\nu1,a b,c b\n", "name that one pred_text"),
        ("", "u1 a\n", "ref: no words"),
        ("a b\n", '{"segments": [{"start": null, "end": 1, "text": "a"}]}', "expected the JSON"),
        ("a (u1)\n", "{ a / b } (u1)\n", "hyp:1: only the reference"),
        ("a (u1)\nb (u2)\nc\n", "a (u1)\n", "ref:3: expected a line of trn"),
        ("u1 a\n", '#!MLF!#\n"u1.rec"\na\n.\n', "HTK's MLF"),
        ("u1 今日 天気 です\n", "u1 今日天気です\n", "--cer"),
        ("f A s 0.0 1.0 a\nf A s 1.0 2.0 ignore_time_segment_in_scoring", "f a", "no times"),
        ("f A s 0.0 1.0 a\n", "f A 0.1 0.1 a\nf C 0.1 0.1 a\n", "no channel C"),
    ],
)
def test_what_could_be_misread_is_refused(reference, output, message):
    write({"ref": reference, "hyp": output})
    with pytest.raises(WerflowError, match=message):
        score("ref", "hyp")


def test_errors_of_case_and_punctuation_are_pointed_out():
    write({"ref": "u1 THE RED DOOR", "hyp": "u1 The red floor."})
    assert "about 2 of its 3 errors are only of letter case" in score("ref", "hyp").stderr


@pytest.mark.parametrize(
    ("reference", "output", "expected"),
    [
        ("the { grey / gray } door (uh) closed", "the gray door closed", (0, 5)),
        ("i { um / uh / @ } as far", "i as far", (0, 3)),
        ("we (um) go", "we er go", (1, 3)),
        ("{ what are / whatre } you", "what you", (1, 3)),
        ("{ um / @ } you", "er you", (1, 1)),
        ("{a/{ b / c d }} and/or {cough}", "c d and/or {cough}", (0, 4)),
    ],
)
def test_alternatives_and_optional_words(reference, output, expected):
    write({"ref": f"{reference} (a-1)\n", "hyp": f"{output} (a-1)\n"})
    assert counts("ref", "hyp") == expected


def test_systems_that_take_other_alternatives_are_compared():
    write({"ref": "{ a b / c } (u1)\nd (u2)", "one": "a b (u1)\nd (u2)", "two": "c (u1)\ne (u2)"})
    assert "two - one  +50.00 points" in score("ref", "one", "two").stdout


def test_ctm_against_stm_by_channel_and_time():
    stm = ["A s 1.0 2.0 a b", "A s 3.0 4.0 IGNORE_TIME_SEGMENT_IN_SCORING", "A s 5.0 6.0 c d"]
    words = {0.1: "early", 1.1: "a", 1.5: "b", 2.4: "gap", 3.4: "unscored", 5.1: "c", 5.9: "d"}
    ctm = [f"1 {start} 0.2 {word}" for start, word in words.items()]
    write({"ref": "".join(f"call {line}\n" for line in [*stm, "B t 1.0 2.0 e f"])})
    write({"left": "".join(f"call {line}\n" for line in ctm)})
    write({"both": Path("left").read_text() + "call 2 1.2 0.1 e\ncall 2 1.4 0.1 f\n"})
    assert [counts("ref", name) for name in ("both", "left")] == [(1, 6), (3, 6)]


def test_a_ctm_reference_may_have_alternatives():
    lines = [
        "* * <ALT_BEGIN>",
        "1.0 0.3 um",
        "* * <ALT>",
        "1.0 0.3 uh",
        "* * <ALT_END>",
        "0.1 0.3 so",
    ]
    write(
        {"ref": "".join(f"f A {line}\n" for line in lines), "hyp": "f A 0.1 0.3 so\nf A 1.0 0.3 uh"}
    )
    assert counts("ref", "hyp") == (0, 2)


@pytest.mark.skipif(not shutil.which("sctk"), reason="sctk is not on PATH")
def test_marked_up_references_are_counted_as_in_sclite():
    """Of two paths of equal cost, each program may take another, as about 1 line in 200 shows."""
    chance, words = random.Random(0), list("abcde")
    marked = [*words * 2, "(a)", "(b)", "{ a / b c }", "{ d / @ }", "{ c / e / a a }"]
    pairs = [
        [" ".join(chance.choices(w, k=chance.randint(1, 7))) for w in (marked, words)]
        for _ in range(900)
    ]
    for name, texts in zip(("ref", "hyp"), zip(*pairs, strict=True), strict=True):
        write({name: "".join(f"{text} (s-{n:03})\n" for n, text in enumerate(texts))})
    command = "sctk sclite -r ref trn -h hyp trn -i rm -D -o pra stdout"
    report = subprocess.run(command.split(), capture_output=True, text=True, check=True).stdout
    rows = re.findall(r"#I\) (\d+) (\d+) (\d+) (\d+)", report)
    differing = 0
    for (reference, output), row in zip(pairs, rows, strict=True):
        correct, substituted, deleted, inserted = map(int, row)
        ours = count_best(parse(reference, Tokenizer(), ""), output.split())
        theirs = (substituted + deleted + inserted, correct + substituted + deleted)
        differing += (ours.errors, ours.words) != theirs
    assert differing <= len(pairs) / 100


def textgrid(**tiers):
    lines = ['"ooTextFile"', '"TextGrid"', 0, 9, len(tiers)]
    for name, turns in tiers.items():
        lines += ['"IntervalTier"', f'"{name}"', 0, 9, len(turns)]
        lines += [value for start, end, text in turns for value in (start, end, f'"{text}"')]
    return "\n".join(map(str, lines))


DATASETS = {
    "namesakes": {"set/ann/1.txt": "a b c", "set/bob/1.lab": "d e", "set/bob/my 2.txt": "f g"},
    "turns": {
        "set/talk.TextGrid": textgrid(Zoe=[(0, 2, "a b c"), (6, 8, "f g")], Al=[(3, 5, "d e")])
    },
    "overlap": {
        "set/talk.TextGrid": textgrid(Zoe=[(0, 4, "a b c"), (6, 8, "f g")], Al=[(1, 9, "d e")])
    },
    "metadata": {"set/metadata.csv": "file_name,text\nx.wav,a b c\ny.wav,d e\nz.wav,f g\n"},
    "librispeech": {"set/1/2/1-2.trans.txt": "1-2-0 a b c\n1-2-1 d e\n1-2-2 f g\n"},
    "segments": {
        "set/wav.scp": "tape/1 tape.wav\n",
        "set/segments": "z tape/1 0 2\ny tape/1 3 5\nx tape/1 6 8\n",
        "set/text": "z a b c\ny d e\nx f g\n",
    },
}


def transcripts(times):
    """The folder `set` as a model would hear it that loses `f g` and takes d for x."""
    for segment in read_inputs(["set"], Problems())[0].segments:
        words = segment.text.replace("f g", "").replace("d", "x").split()
        timed = [
            Word(w, segment.start + n / 2, segment.start + n / 2 + 0.4) for n, w in enumerate(words)
        ]
        recording = segment.recording or segment.id
        speaker = segment.speaker if segment.recording else ""
        yield Transcript(
            segment.id, recording, " ".join(words), tuple(timed) if times else None, speaker
        )


@pytest.mark.parametrize("form", WRITERS)
@pytest.mark.parametrize("dataset", DATASETS)
def test_whatever_transcribe_writes_is_scored_against_its_input(dataset, form):
    write(DATASETS[dataset])
    if dataset not in ("metadata", "librispeech", "segments"):
        write({str(Path(name).with_suffix(".wav")): "" for name in DATASETS[dataset]})
    write_files(transcripts(form != "text"), [form], Path("out"))
    assert counts("set", "out") == (3, 7)
    if form in ("text", "ctm", "json"):
        write({"hyp.txt": "".join(printed(t, form) for t in transcripts(form != "text"))})
        assert counts("set", "hyp.txt", "out", "hyp.txt") == (3, 7)


@pytest.mark.parametrize("reference", ["set", "set/b.wav"])
def test_a_models_uncorrected_output_is_no_reference_for_a_recording(reference):
    write({"set/a.wav": "", "set/a.txt": "a b c", "set/b.wav": "", "hyp.txt": "a a b c\nb d e\n"})
    write_files([Transcript("b", "b", "d e", None, "")], ["text"], Path("set"))
    result = CliRunner().invoke(app, ["score", reference, "hyp.txt"])
    assert result.exit_code != 0
    assert "b.txt is as `werflow transcribe` wrote it" in f"{result.output}{result.exception}"
    write({"set/b.txt": "d f"})
    assert counts("set", "hyp.txt") == (1, 5)
