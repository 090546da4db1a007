"""Files as recorders and other toolkits leave them, from the check through to the WER."""

import io
import re

import numpy as np
import pytest
import soundfile

from support import read_table, write_table
from tunes import RATE, TUNES, make_project, whistle

pytestmark = pytest.mark.xdist_group("ordinary files")

TURKISH = ("SIR", "SİR", "ILIK")
SAID = " ".join(TURKISH)
LM = """\\data\\
ngram 1=7
ngram 2=2

\\1-grams:
-99\t<s>\t-0.2
-0.6\t</s>
-0.6\tsır\t-0.2
-0.6\tsir\t-0.2
-0.6\tılık\t-0.2
-4\tquoi\xa0?\t-0.2
-4\t\u2003\t-0.2

\\2-grams:
-0.5\t<s> sır
-2\tsır \u2003

\\end\\
"""


def encoded(samples, rate=RATE, kind="WAV", **options):
    soundfile.write(data := io.BytesIO(), samples, rate, format=kind, **options)
    return data.getvalue()


def with_data_size(wav, size):
    return wav[:40] + size.to_bytes(4, "little") + wav[44:]


def mp3_without_its_first_frame():
    """That frame holds the length. The loud start makes a guess from the bit rate far too short."""
    samples = np.concatenate([whistle("mp3", rate=44100), np.zeros(88200)])
    samples[:2000] = np.random.default_rng(0).normal(0, 0.1, 2000)
    mp3 = encoded(samples, 44100, "MP3", bitrate_mode="VARIABLE", compression_level=0.4)
    return mp3[mp3.index(b"\xff\xfb", mp3.index(b"Xing")) :]


def opposed(take):
    return encoded(np.outer(whistle(take), [1, -1]))


# For each test set: its file, and its entry in wav.scp.
AUDIO = {
    "mp3": (mp3_without_its_first_frame(), "{}"),
    "gsm": (encoded(whistle("gsm"), subtype="GSM610"), "{}"),
    "no_length": (with_data_size(encoded(whistle("no length")), 0), "{}"),
    "archive": (b"key " + encoded(whistle("archive")), "{}:4"),
    "early_exit": (encoded(whistle("long", [0, 1, 2] * 20)), "cat {} | head -c 21644 |"),
    "channel": (opposed("channel"), "{}"),
}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """One run, with a test set for each kind of file."""
    project = make_project(tmp_path_factory.mktemp("ordinary"), TURKISH)
    for name, (data, entry) in AUDIO.items():
        (project / f"audio/{name}").write_bytes(data)
        write_table(project / f"data/{name}/wav.scp", {name: entry.format(f"audio/{name}")})
        write_table(project / f"data/{name}/text", {name: SAID})
    sets = {name: {"dir": f"data/{name}"} for name in AUDIO} | {"spans": {"dir": "spans.csv"}}
    sets["channel"]["channel"] = 1

    parts = [whistle("spans", [number]) for number in range(3)]
    soundfile.write(project / "audio/joined.wav", np.concatenate(parts), RATE)
    size = len(parts[0])
    rows = (
        f"p{n},0.55,audio/joined.wav,{n * size},{n * size + size},{TURKISH[n]}" for n in range(3)
    )
    (project / "spans.csv").write_text("\n".join(["ID,duration,wav,start,stop,text", *rows]))

    write_table(
        project / "data/test/text", dict.fromkeys(read_table(project / "data/test/text"), "")
    )
    wav = (project / "audio/train3.wav").read_bytes()
    (project / "audio/train3.wav").write_bytes(with_data_size(wav, len(wav) - 44 + 800))
    entries = zip(("sır", "sir", "ılık"), map(" ".join, TUNES), strict=True)
    (project / "lexicon.txt").write_text(
        "".join(f"{word}\t0.98\t0.2\t1.3\t0.85\t{phones}\n" for word, phones in entries)
    )
    (project / "lm.arpa").write_text(LM)
    project.configure(datasets=sets, use={"test": ["test", *sets]}, language="tr", lm="lm.arpa")
    project.run()
    return project


@pytest.mark.parametrize("name", [*AUDIO, "spans"])
def test_every_word_is_recognised(finished, name):
    result = finished.result(f"default/{name}")
    assert (result["words"], result["errors"]) == (3, 0)


def test_all_of_an_mp3_without_a_length_is_read(finished):
    assert finished.plan().corpora["default"].frames("mp3") == pytest.approx(335, abs=6)


def test_a_set_of_empty_references_has_a_line_with_its_insertions(finished):
    lines = (finished / "results/wer.txt").read_text()
    assert "[ 12 / 0, 12 ins, 0 del, 0 sub ] default/test\n" in lines


def test_a_wav_that_lacks_its_last_buffer_is_trained_on_with_one_warning(finished):
    plan = finished.plan()
    (warning,) = [each for each in plan.warnings if "audio file" in each]
    assert "in 1 audio file, audio/train3.wav, the end is missing" in warning
    assert len(plan.corpora["default"].utterances("train")) == 27


def test_turkish_capitals_take_their_own_phones_and_numbers_are_none(finished):
    lexicon = finished.plan().corpora["default"].survey.lexicon(str(finished / "lexicon.txt"), "tr")
    assert [list(lexicon.lookup(word)) for word in TURKISH] == [[tune] for tune in TUNES]
    assert len(lexicon.phones) == 6


def test_turkish_without_its_language_is_warned_of(tmp_path):
    project = make_project(tmp_path, TURKISH)
    assert "`language: tr`" in project.plan().warnings[0]
    write_table(project / "lexicon.txt", {"sır": "do re", "sir": "mi fa", "ılık": "so la"})
    assert "`language: tr`" in project.problems()


def test_files_that_are_cut_short_are_named(tunes):
    for number, kind in enumerate(["MP3", "NIST"]):
        data = encoded(whistle(kind), kind=kind)
        (tunes / f"audio/test{number}.wav").write_bytes(data[: len(data) // 2])
    report = tunes.problems()
    assert re.findall(r"audio/(\w+).wav: .* cut short", report) == ["test0", "test1"]


def test_a_tab_in_a_sentence_is_named_by_its_row(tunes):
    header = "client_id\tpath\tsentence\tup_votes\tsegment\n"
    (tunes / "cv.tsv").write_text(f"{header}x\taudio/test0.wav\tnorth\teast south\t2\t\n")
    tunes.configure(datasets={"test": "cv.tsv"})
    assert "cv.tsv:2: this row has 6 cells, and the header 5" in tunes.problems()


def test_channels_that_cancel_give_the_first_and_one_can_be_chosen(tunes):
    (tunes / "audio/test0.wav").write_bytes(opposed("test0"))
    (warning,) = tunes.plan().warnings
    assert re.search("test0.wav, the channels cancel.*`channel: 0`", warning)
    unchosen = {step.key for step in tunes.steps("score")}
    tunes.configure(datasets={"test": {"channel": 0}})
    assert not tunes.plan().warnings
    assert {step.key for step in tunes.steps("score")} == unchosen
    tunes.configure(datasets={"test": {"channel": 1}})
    assert "audio/test1.wav: there is no channel 1: it has 1" in tunes.problems()


def test_an_lm_without_sentence_marks_is_refused_before_training(tunes):
    (tunes / "lm.arpa").write_text("\\data\\\nngram 1=1\n\\1-grams:\n-0.1 north\n\\end\\\n")
    tunes.configure(lm="lm.arpa")
    assert "lm.arpa: there is no 1-gram <s>" in tunes.problems()


def test_a_binary_lm_is_called_one(tunes):
    (tunes / "lm.bin").write_bytes(b"mmap lm format version 5\n\0" + bytes(range(200, 0, -1)))
    tunes.configure(lm="lm.bin")
    assert re.search("lm.bin: this is a binary model.* ARPA text is needed", tunes.problems())
