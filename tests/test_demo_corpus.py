"""The embedded corpus is what its README says, and its script reads text as it is spoken."""

import runpy
from itertools import combinations
from pathlib import Path

import pytest
import soundfile

from werflow.common.errors import WerflowError

ROOT = Path(__file__).parents[1]
DEMO = ROOT / "resources/demo"
SETS = ("train", "dev", "test")


def table(name, file):
    return dict(line.split(" ", 1) for line in (DEMO / name / file).read_text().splitlines())


def words(name):
    return " ".join(table(name, "text").values()).split()


@pytest.fixture(scope="module")
def script():
    return runpy.run_path(str(ROOT / "scripts/make_demo.py"))


@pytest.fixture(scope="module")
def audio():
    return {
        name: [soundfile.info(ROOT / path) for path in table(name, "wav.scp").values()]
        for name in SETS
    }


@pytest.mark.parametrize("name", SETS)
def test_a_set_is_a_sorted_kaldi_directory(name):
    utterances = sorted(table(name, "text"))
    for file in ("text", "wav.scp", "utt2spk"):
        assert list(table(name, file)) == utterances
    assert set(table(name, "utt2spk").values()) == {"allison"}


def test_every_recording_is_used_once():
    listed = [ROOT / path for name in SETS for path in table(name, "wav.scp").values()]
    assert sorted(listed) == sorted((DEMO / "audio").iterdir())
    assert sum(path.stat().st_size for path in listed) < 11e6


def test_recordings_are_short_telephone_flac(audio):
    every = [info for name in SETS for info in audio[name]]
    kinds = {(info.format, info.subtype, info.samplerate, info.channels) for info in every}
    assert kinds == {("FLAC", "PCM_16", 8000, 1)}
    assert all(0.3 < info.duration <= 15 for info in every)


def test_sizes_are_the_readmes(audio):
    minutes = {name: sum(info.duration for info in audio[name]) / 60 for name in SETS}
    readme = (DEMO / "README.md").read_text()
    for name, share in zip(SETS, (0.76, 0.12, 0.12), strict=True):
        assert minutes[name] / sum(minutes.values()) == pytest.approx(share, abs=0.01)
        row = f"| `{name}/` | {len(audio[name])} | {len(words(name)):,} | {minutes[name]:.1f} |"
        assert row in readme


def test_no_transcript_is_in_two_sets():
    for one, other in combinations(SETS, 2):
        assert not set(table(one, "text").values()) & set(table(other, "text").values())


def test_train_and_the_lexicon_have_every_word():
    entries = [line.split() for line in (DEMO / "lexicon.txt").read_text().splitlines()]
    assert {entry[0] for entry in entries} == set(words("train"))
    assert set(words("dev") + words("test")) <= set(words("train"))
    assert all(len(entry) > 1 for entry in entries)
    assert [entry[1:] for entry in entries if entry[0] == "a"] == [["AH"], ["EY"]]


def test_licences_name_their_owners():
    assert "Allison Smith" in (DEMO / "LICENSE-audio").read_text()
    assert "8. Miscellaneous" in (DEMO / "LICENSE-audio").read_text()
    assert "Redistribution and use" in (DEMO / "LICENSE-lexicon").read_text()
    assert "Carnegie Mellon" in (DEMO / "LICENSE-lexicon").read_text()


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("Login incorrect.  Press 1, or 2.", ["login incorrect", "press one or two"]),
        ("... your party's Call-Forward", ["your party's call forward"]),
        ("A.M.", ["a m"]),
        ("dash [-]", ["dash"]),
        ("fourtieth", ["fortieth"]),
        ("[ascending tones]", []),
        ("(1 second of silence)", []),
        ("press # to exit", []),
        ("dial 500", []),
        ("a 2.8 kilobit modem", []),
    ],
)
def test_normalising(script, written, spoken):
    assert [" ".join(sentence) for sentence in script["normalise"](written)] == spoken


def test_a_sentence_inside_several_prompts_stays_in_one_set(script):
    texts = [f"{a} {b}. {b} {a}." for a, b in combinations("abcdefghijkl", 2)]
    texts += [f"{a} {b}." for a, b in combinations("abcdefghijkl", 2)]
    texts += [f"{word}." for word in "mnopqrstuvwxyz"]
    prompts = [script["Prompt"](text, Path(), 1.0, script["normalise"](text)) for text in texts]
    sets = script["split"](prompts)
    sentences = {name: script["sentences_of"](sets[name]) for name in SETS}
    assert all(sentences.values())
    assert not any(one & other for one, other in combinations(sentences.values(), 2))
    assert {(word,) for word in "mnopqrstuvwxyz"} <= sentences["train"]
    backwards = script["split"](prompts[::-1])
    assert all(set(backwards[name]) == set(sets[name]) for name in SETS)


def test_missing_packages_are_named_and_nothing_is_written(script, tmp_path):
    with pytest.raises(WerflowError, match="Install asterisk-core-sounds-en-wav"):
        script["make_demo"](tmp_path, tmp_path / "demo")
    assert not list(tmp_path.iterdir())
