"""Which tiers of a TextGrid are speakers, what their turns are, and which channel each is on."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
from praatio import textgrid

from werflow.common.errors import Problems, WerflowError
from werflow.corpus.audio import Address
from werflow.corpus.datasets import Reading, read_dataset

RATE, SECONDS = 8000, 10
ANN = [(0, 2, "one"), (2.5, 4, "two"), (6, 9, "three")]


@pytest.fixture(autouse=True)
def a_recording(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write("a.wav", np.zeros(RATE * SECONDS), RATE)


def read(grid_tiers, **reading):
    grid = textgrid.Textgrid(0, SECONDS)
    for name, intervals in grid_tiers.items():
        grid.addTier(textgrid.IntervalTier(name, intervals, 0, SECONDS))
    grid.save("a.TextGrid", "long_textgrid", includeBlankSpaces=True)
    segments = read_dataset(str(Path()), problems := Problems(), reading=Reading(**reading))
    problems.raise_errors()
    return sorted(segments, key=lambda segment: (segment.tier, segment.start))


@pytest.mark.parametrize(
    "translation",
    [
        [(0.004, 2.003, "un"), (2.497, 4.01, "deux"), (6, 8.995, "trois")],
        [(0.2, 2.2, "un"), (2.3, 4.2, "deux"), (5.7, 9.3, "trois")],
        [(0.01, 4.01, "un deux")],
        [(2.51, 3.99, "deux")],
        [(0, 1, "u"), (1, 2, "n"), (2.5, 3, "de"), (3, 4, "ux"), (6, 7, "tr"), (7, 9, "ois")],
        [(0, 3, "un de"), (3, 4.5, "ux"), (5, 7.5, "tr"), (7.5, 9, "ois")],
    ],
    ids=["a few ms off", "by hand", "merged", "sparse", "divided", "divided otherwise"],
)
def test_a_tier_over_the_same_speech_is_no_speaker(translation):
    tiers = {"Ann": ANN, "French": translation}
    with pytest.raises(WerflowError, match="'Ann' and 'French' mark the same speech"):
        read(tiers)
    assert [turn.text for turn in read(tiers, tiers=("A*",))] == ["one", "two", "three"]
    assert len(read(tiers, tiers=("Ann", "French"))) == 3 + len(translation)


@pytest.mark.parametrize(
    "bob",
    [[(1, 1.3, "mhm"), (7, 7.4, "yes")], [(1.5, 2.6, "but"), (3.8, 6.5, "well")], [(2, 2.5, "no")]],
    ids=["backchannels", "interruptions", "between two turns"],
)
def test_people_who_talk_at_once_are_speakers(bob):
    assert [turn.speaker for turn in read({"Zoe": ANN, "Bob": bob})] == (
        ["Zoe"] * 3 + ["Bob"] * len(bob)
    )


def spoken(tiers):
    return [(turn.speaker, turn.text, turn.span) for turn in read(tiers)]


@pytest.mark.parametrize("phones", [{}, {"phones": [(2, 2.1, "r")]}])
def test_marked_items_in_a_words_tier_keep_their_times(phones):
    words = [(2, 2.5, "red"), (6, 6.4, "dark"), (6.4, 7, "blue")]
    assert spoken({"words": words} | phones) == [
        ("a", "red", (2, 2.5)),
        ("a", "dark blue", (6, 7)),
    ]


def test_an_aligners_words_are_one_transcript_unless_they_have_speakers():
    assert spoken({"words": ANN, "phones": [(0, 1, "w")]}) == [("a", "one two three", None)]
    assert spoken({"Ann - words": [(0, 1, "a"), (1, 2, "b")], "Bob - words": [(0.5, 3, "c")]}) == [
        ("Ann", "a b", (0, 2)),
        ("Bob", "c", (0.5, 3)),
    ]


@pytest.mark.parametrize(
    ("ann", "bob", "reading", "expected"),
    [
        ((1, 0), (0, 1), {}, [0, 1]),
        ((0.2, 1), (1, 0.3), {}, [1, 0]),
        ((1, 0.8), (0.8, 1), {}, [None, None]),
        ((1, 0.1), (1, 0.1), {}, [None, None]),
        ((1, 0), (0, 1), {"channel": 1}, [1, 1]),
    ],
    ids=["a call", "lapel microphones", "a room", "a weak channel", "the dataset's choice"],
)
def test_each_tier_is_on_the_channel_where_its_speaker_is_heard(ann, bob, reading, expected):
    times, noise = np.arange(RATE * SECONDS) / RATE, np.random.default_rng(0).normal
    voices = [noise(0, 0.1, len(times)) * (abs(times - middle) < 3) for middle in (3, 7)]
    soundfile.write("a.wav", np.outer(voices[0], ann) + np.outer(voices[1], bob), RATE)
    turns = read({"Ann": [(0, 6, "one")], "Bob": [(4, 10, "two")]}, **reading)
    assert [Address.parse(turn.audio).channel for turn in turns] == expected
