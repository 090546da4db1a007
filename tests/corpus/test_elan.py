"""Reading ELAN files: their times, their media, their tiers of speech, and their faults."""

from pathlib import Path

import pytest
from typer.testing import CliRunner

from elan_files import link, save_eaf, silence, tier
from werflow.cli import app
from werflow.common.errors import Problems, WerflowError
from werflow.corpus.datasets import Reading, read_dataset
from werflow.corpus.inputs import read_inputs

TURNS = [(0, 2000, "one"), (3000, 4000, "two")]
SEGMENTS = [(0, 2000, ""), (3000, 4000, "")]
READ = [("one", (0, 2)), ("two", (3, 4))]


@pytest.fixture(autouse=True)
def a_recording(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    silence("a.wav")


def read(*tiers, media=None, patterns=(), problems=None):
    if tiers:
        save_eaf("a.eaf", *tiers, media=media)
    segments = read_dataset(
        ".", problems := problems or Problems(), reading=Reading(tiers=patterns)
    )
    problems.raise_errors()
    return segments


def timed(segments):
    return [(segment.text, segment.span) for segment in segments]


def test_an_elan_file_counts_before_what_was_exported_from_it():
    Path("a.txt").write_text("one two un deux")
    assert timed(read(tier("A", TURNS))) == READ


def test_participants_are_speakers():
    turns = read(tier("A", TURNS, who="Ann Lee"), tier("B", [(5000, 6000, "three")], who="Bob"))
    assert [turn.id for turn in turns] == [
        "a-Ann_Lee-00000000",
        "a-Ann_Lee-00003000",
        "a-Bob-00005000",
    ]
    assert [turn.speaker for turn in turns] == ["Ann_Lee", "Ann_Lee", "Bob"]


@pytest.mark.parametrize(
    "tiers",
    [
        [tier("Ann", TURNS), tier("free translation", ["un", "deux"], "same", "Ann")],
        [tier("Ann", TURNS), tier("French", ["un", "deux"], "same", "Ann", type="Translation")],
        [tier("Ann", TURNS), tier("French", [], "same", "Ann")],
        [tier("tx", TURNS), tier("French", ["un", "deux"], "same", "tx")],
        [tier("Ann", TURNS), tier("comments", [(5000, 6000, "a dog barks")])],
        [tier("Ann", TURNS), tier("w", [["o", "ne"], ["two"]], "parts", "Ann")],
        [tier("Ann", TURNS), tier("w", [["o", "ne"], ["two"]], "same", "Ann")],
        [tier("Ann", SEGMENTS), tier("tx@Ann", ["one", "two"], "same", "Ann")],
        [
            tier("ref@Ann", [(0, 2000, "a.001"), (3000, 4000, "a.002")]),
            tier("segnum@Ann", ["1", "2"], "same", "ref@Ann"),
            tier("tx@Ann", ["one", "two"], "same", "segnum@Ann"),
            tier("mb@Ann", [["o", "ne"], ["two"]], "parts", "tx@Ann"),
            tier("ge@Ann", ["1", "SG", "2"], "same", "mb@Ann"),
            tier("ft@Ann", ["un", "deux"], "same", "ref@Ann"),
        ],
        [tier("MB", TURNS)],
    ],
)
def test_the_tier_of_speech_is_taken_where_it_is_plain(tiers):
    assert timed(read(*tiers)) == READ


@pytest.mark.parametrize(
    "tiers",
    [
        [tier("Ann", TURNS), tier("French", ["un", "deux"], "same", "Ann")],
        [tier("Ann", SEGMENTS), tier("French", ["un", "deux"], "same", "Ann")],
        [tier("Ann", TURNS), tier("French", [(10, 1990, "un")], type="other")],
        [tier("Ann", TURNS, who="A"), tier("French", [(7000, 8000, "un")], who="A", type="other")],
        [tier("Ann", TURNS, who="A"), tier("French", [(7000, 8000, "un")], type="other")],
    ],
)
def test_otherwise_the_choice_is_the_users(tiers):
    with pytest.raises(WerflowError, match=r"(?s)a\.eaf: .*--tiers Ann.*'French' .*minutes.*'un'"):
        read(*tiers)
    for pattern in ("Ann", "A*", "timed"):
        assert [turn.span for turn in read(patterns=(pattern,))] == [(0, 2), (3, 4)]


def test_a_pattern_takes_no_translation_along():
    tiers = tier("tx@Ann", TURNS), tier("ft@Ann", ["un", "deux"], "same", "tx@Ann")
    assert timed(read(*tiers, patterns=("*@Ann",))) == READ
    assert [turn.text for turn in read(patterns=("ft@*",))] == ["un", "deux"]


def test_parts_without_times_are_read_together_and_in_order():
    split = [(0, None, "o"), (None, 1000, "n"), (1000, 2000, "e"), (3000, 4000, "two")]
    tiers = tier("s", SEGMENTS), tier("t", split, "split", "s"), tier("u", [[*"abc"]], "parts", "s")
    assert timed(read(*tiers, patterns=("t",))) == [("o n", (0, 1)), ("e", (1, 2)), ("two", (3, 4))]
    head, *parts, tail = (
        Path("a.eaf")
        .read_text()
        .replace("</TIER><L", "<ANNOTATION></TIER><L")
        .split("<ANNOTATION>")
    )
    Path("a.eaf").write_text("<ANNOTATION>".join([head, *parts[:-3], *parts[:-4:-1]]) + tail)
    assert timed(read(patterns=("u",))) == [("a b c", (0, 2))]


def test_turns_without_a_transcript_are_left_out_and_counted():
    texts = ["one [laughs]", "", "***", "[laughs]", "xxx ?"]
    rows = [(1000 * n, 1000 * n + 900, text) for n, text in enumerate(texts)]
    bob = tier("B", [(500, 800, "yes"), (7000, 11000, "well")], who="Bob")
    turns = read(tier("A", rows, who="Ann"), bob, problems=(problems := Problems()))
    assert [turn.text for turn in turns] == ["one [laughs]", "yes", "well"]
    assert "1 empty, 3 with only marks" in problems.warnings[0]
    assert problems.warnings[1].startswith("Turns that overlap an earlier one: 1.")


@pytest.mark.parametrize("order", [1, -1])
def test_the_wav_is_read_from_its_own_origin(order):
    silence("film.mp4")
    media = [link("./film.mp4", TIME_ORIGIN="5000"), link("./a.wav", TIME_ORIGIN="1000")][::order]
    turns = read(tier("A", TURNS), media=media)
    assert [(turn.audio, turn.span) for turn in turns] == [("a.wav", (1, 3)), ("a.wav", (4, 5))]
    Path("a.wav").unlink()
    assert [(turn.audio, turn.start) for turn in read()] == [("film.mp4", 5), ("film.mp4", 8)]


@pytest.mark.parametrize(
    ("url", "file"),
    [
        ("./my media/b.wav", "my media/b.wav"),
        ("./my%20media/b.wav", "my media/b.wav"),
        ("file:/./media\\b.wav", "media/b.wav"),
        ("../elsewhere/B.WAV", "b.wav"),
        ("./renamed since.wav", "a.flac"),
    ],
)
def test_media_are_found_and_are_no_recordings_of_their_own(url, file):
    Path("a.wav").unlink()
    silence(file)
    turns = read(tier("A", TURNS), media=[link(url)])
    assert [(turn.recording, turn.audio) for turn in turns] == [("a", file)] * 2
    assert (
        read_inputs(["a.eaf"], Problems())[0].segments == turns == read_dataset("a.eaf", Problems())
    )


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("</ANNOTATION_DOCUMENT>", "", "damaged one"),
        ("ANNOTATION_DOCUMENT", "html", "no ANNOTATION_DOCUMENT"),
        ('TIER_ID="A"', 'TIER_ID="A" PARENT_REF="ft"', "in a cycle"),
        ('PARENT_REF="A"', 'PARENT_REF="Z"', "parent of tier 'ft', 'Z', is not"),
        ('_TYPE_REF="same"', '_TYPE_REF="x"', "type of tier 'ft'"),
        ('REF1="ts1"', 'REF1="ts9"', "a1 has the time slot 'ts9'"),
        ('ANNOTATION_REF="a1"', 'ANNOTATION_REF="a9"', "a3 refers to 'a9'"),
        ('ANNOTATION_ID="a2"', 'ANNOTATION_ID="a1"', "'a1' is used twice"),
        ('"2000"', '"2.5"', "'2.5' is not a whole number"),
        ('"4000"', '"2500"', "a2 ends at 2500 ms, before"),
        ("<HEADER", '<HEADER TIME_UNITS="PAL-frames"', "PAL-frames"),
        ("?>", '?><!DOCTYPE x [<!ENTITY e "one">]>', "entity 'e'"),
        ("?>", '?><!DOCTYPE x [<!ENTITY e SYSTEM "a.wav">]>', "entity 'e'"),
    ],
)
def test_a_broken_file_is_named_with_the_cause(old, new, cause):
    path = save_eaf("a.eaf", tier("A", TURNS), tier("ft", ["un"], "same", "A"))
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(WerflowError, match=rf"^a\.eaf: .*{cause}"):
        read()
    read_inputs(["a.eaf"], problems := Problems())
    with pytest.raises(WerflowError, match=rf"^a\.eaf: .*{cause}"):
        problems.raise_errors()


def test_missing_media_stop_all_but_scoring():
    save_eaf("b.eaf", tier("A", [*TURNS, (5000, 6000, "")]))
    with pytest.raises(WerflowError, match=r"b\.eaf: its recording, \./b\.wav, is not found"):
        read()
    Path("b.ctm").write_text("b 1 0.5 1 one\nb 1 3.2 0.5 too\nb 1 5.2 0.5 unscored\n")
    assert "[ 1 / 2, 0 ins, 0 del, 1 sub ]" in CliRunner().invoke(app, "score b.eaf b.ctm").stdout


def test_init_lists_the_tiers():
    rows = [(1000 * n, 1000 * n + 900, f"word {n}" * (n < 9)) for n in range(12)]
    save_eaf("a.eaf", tier("tx@Ann", rows), tier("ft@Ann", ["mot"], "same", "tx@Ann"))
    printed = CliRunner().invoke(app, "init work --corpus .", catch_exceptions=False).stdout
    assert (
        "Speech: tier 'tx@Ann' (type 'timed'): 0.2 minutes, 0.1 with text, such as 'word 0'"
        in printed
    )
    assert "Not speech: tier 'ft@Ann'" in printed
    assert "3 empty" in printed
    assert "Taken: 9 utterances" in printed
