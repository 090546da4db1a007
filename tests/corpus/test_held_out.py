"""Dev and test stay whole, and apart from what is learnt. Training may lose a few bad files."""

import re

import pytest
import soundfile
import soxr

from support import DEMO, read_table, write_table
from tunes import RATE, whistle
from werflow.corpus.arpa import read_ngrams
from werflow.lang import held_out
from werflow.lang.held_out import NumberedText, search, without


def set_audio(project, name, **entries):
    write_table(path := project / f"data/{name}/wav.scp", read_table(path) | entries)


def ids(project, name):
    steps = (step for step in project.steps("features") if step.at["set"] == name)
    return {utterance.id for step in steps for utterance in step.segments.read()}


@pytest.mark.parametrize("entry", ["copy.flac", "cat copy.flac |"])
def test_a_training_file_saved_as_flac(tunes, entry):
    samples, _ = soundfile.read(tunes / "audio/train7.wav", dtype="int16")
    soundfile.write(tunes / "copy.flac", samples, RATE)
    set_audio(tunes, "test", test2=entry)
    assert re.search("also in the training set .* 'test2' .there 'train7'", tunes.problems())
    tunes.configure(datasets={"test": {"leave_out": ["test2"]}})
    assert ids(tunes, "test") == {"test0", "test1", "test3"}


@pytest.mark.parametrize(("ending", "rate"), [("mp3", 22050), ("ogg", 16000), ("wav", 44100)])
def test_a_training_utterance_converted_with_loss(tunes, ending, rate):
    samples, _ = soundfile.read(prompt := DEMO / "audio/allison-agent-pass.flac")
    soundfile.write(tunes / f"copy.{ending}", soxr.resample(samples / 3, RATE, rate), rate)
    for name, entry in (("train", prompt), ("test", f"copy.{ending}")):
        set_audio(tunes, name, **{f"{name}2": entry})
        write_table(path := tunes / f"data/{name}/text", read_table(path) | {f"{name}2": "north"})
    assert re.search("1 utterances are also in the training set .* 'test2'", tunes.problems())


def test_a_note_in_round_brackets_is_named(tunes):
    text = read_table(path := tunes / "data/test/text")
    write_table(path, {key: f"{words} (laughs)" for key, words in text.items()})
    assert "(laughs) in the transcripts count as spoken" in "".join(tunes.plan().warnings)


def test_dev_and_test_that_are_the_same(tunes):
    set_audio(tunes, "test", test0="audio/dev0.wav")
    assert re.search("1 utterances are also in the dev set", tunes.plan().warnings[0])
    tunes.configure(datasets={"test": {"dir": "data/dev"}})
    assert re.search(
        r"4 utterances are also in the dev set .*`use: {test: \[\]}`", tunes.problems()
    )


def test_segments_overlap_by_their_times(tunes):
    soundfile.write(tunes / "long.wav", whistle("long", [0, 1, 2] * 4), RATE)
    keys = read_table(tunes / "data/train/wav.scp")
    set_audio(tunes, "train", train0="long.wav")
    write_table(
        tunes / "data/train/segments", {k: f"{k} 0 -1" for k in keys} | {"train0": "train0 0 2"}
    )
    (tunes / "test.csv").write_text("path,start,end,text\nlong.wav,1.9,3,north\n")
    tunes.configure(datasets={"test": "test.csv"})
    assert not tunes.plan().warnings
    (tunes / "test.csv").write_text("path,start,end,text\nlong.wav,0.5,1.5,north\n")
    assert "also in the training set" in tunes.problems()


def test_speakers_who_are_trained_on(tunes):
    for name, speakers in (("train", "ab"), ("dev", "cd"), ("test", "be")):
        keys = read_table(tunes / f"data/{name}/text")
        write_table(
            tunes / f"data/{name}/utt2spk", {k: speakers[n % 2] for n, k in enumerate(keys)}
        )
    (warning,) = tunes.plan().warnings
    assert warning.startswith("data/test: 1 of 2 speakers, such as 'b', are also trained on")


def set_text(project, name, **entries):
    write_table(path := project / f"data/{name}/text", read_table(path) | entries)


def overlap(project, name):
    return next(step.overlap for step in project.steps("score") if step.at["set"] == name)


def lm_keys(project):
    return {step.key for step in project.steps("interpolate_lm") + project.steps("grammar")}


@pytest.fixture
def leaking(tunes):
    """A test sentence is in the LM's text: wrapped, with capitals, punctuation and a digit."""
    with open(tunes / "lexicon.txt", "a") as lexicon:
        lexicon.write("west do la\ntwo re mi\n")
    set_text(tunes, "test", test1="south west [noise] two north east")
    (tunes / "novel.txt").write_text(
        "north north\nEast: “South-west, 2\n\nnorth east!”\neast south\n"
    )
    tunes.configure(language="en", g2p=False, lm={"text": ["novel.txt"], "prune": 0})
    return tunes


def test_lines_with_a_test_sentence_reach_neither_the_lm_nor_its_vocabulary(leaking):
    assert re.search("novel.txt holds 1 of the 4 .* 2 in all", str(leaking.plan().warnings))
    assert [overlap(leaking, name).left_out_of_lm for name in ("dev", "test")] == [0, 1]
    models = []
    for _ in range(2):
        leaking.run(target="results/default/lm.arpa.gz")
        models.append(list(read_ngrams(leaking / "results/default/lm.arpa.gz")))
        (leaking / "novel.txt").write_text("north north\neast south\n")
    assert models[0] == models[1]
    assert not [words for words, _, _ in models[0] if "west" in words]


def test_the_lm_is_keyed_on_the_lines_left_out(leaking):
    before = lm_keys(leaking)
    set_text(leaking, "test", test0="east east east east east", test1="east south west two north")
    assert lm_keys(leaking) == before
    set_text(leaking, "test", test1="south west two north")
    assert not lm_keys(leaking) & before


def test_a_text_of_nothing_but_test_sentences_adds_nothing(leaking):
    (leaking / "novel.txt").write_text("south west two north east\n")
    leaking.run(target="results/default/lm.arpa.gz")
    grams = list(read_ngrams(leaking / "results/default/lm.arpa.gz"))
    assert {words[-1] for words, _, _ in grams} == {
        "<s>",
        "</s>",
        "<unk>",
        "north",
        "east",
        "south",
    }


def test_the_rescoring_lm_leaves_them_out_too(leaking):
    leaking.configure(lm=None, rescore={"lm": {"text": ["novel.txt"]}})
    assert leaking.steps("interpolate_lm")[0].left_out[0].read() == [1, 2]


def test_short_sentences_stay_with_a_warning(tunes):
    (tunes / "novel.txt").write_text("north east south\n")
    tunes.configure(lm={"text": ["novel.txt"]})
    assert "novel.txt has 1 of the 4 sentences of data/test" in tunes.plan().warnings[-1]
    assert tunes.steps("interpolate_lm")[0].left_out[0].read() == []


def test_a_score_carries_the_sets_overlap_with_training(tunes):
    long = "east east north south south"
    set_text(tunes, "train", train0=f"north {long}", train1="south south south")
    set_text(tunes, "test", test0=long, test1="north", test2="north south south south south")
    for name, speakers in (("train", "ab"), ("test", "be")):
        keys = enumerate(read_table(tunes / f"data/{name}/text"))
        write_table(tunes / f"data/{name}/utt2spk", {key: speakers[n % 2] for n, key in keys})
    none = {"left_out_of_lm": 0, "oov": 0}
    assert dict(overlap(tunes, "test")) == {"sentences": 2, "speakers": 1} | none
    assert dict(overlap(tunes, "dev")) == {"sentences": 4, "speakers": None} | none


def test_a_sentence_is_found_across_lines_and_blocks_and_a_short_one_only_as_a_line(monkeypatch):
    monkeypatch.setattr(held_out, "_BLOCK", 2003)
    text = ["filler"] * 1999 + ["He said: “It was the best", "of times,” and left.", "Oh, no!"]
    sentences = ["IT WAS THE BEST OF TIMES", "IT WAS THE BEST OF TIME", "OH NO", "HE SAID"]
    matches = search(NumberedText.of(map(str.split, text), None), {s: [s] for s in sentences}, None)
    assert (matches.lines, matches.long, matches.short) == ([1999, 2000], sentences[:1], ["OH NO"])


def test_a_long_transcript_is_found_despite_a_slip_and_costs_a_huge_line_only_a_part():
    book = [f"w{number}" for number in range(2000)]
    read_aloud = " ".join([*book[700:712], "slip", *book[713:720]])
    matches = search(NumberedText.of([book], None), {"u": [read_aloud]}, None)
    assert list(without([book], matches.lines)) == [book[:500], book[1000:1500], book[1500:]]


@pytest.fixture
def damaged(tunes):
    (tunes / "audio/train1.wav").write_bytes(b"<html>Not found</html>")
    (tunes / "audio/train2.wav").unlink()
    set_audio(tunes, "train", train3="false |", train4="audio/train4.wav", extra="audio/train4.wav")
    return tunes


def test_the_error_offers_a_key_that_leaves_out_and_lists_bad_training_utterances(damaged):
    assert "add `leave_out: unusable` to datasets.train" in damaged.problems()
    damaged.configure(datasets={"train": {"leave_out": "unusable"}})
    (warning,) = damaged.plan().warnings
    assert (
        "4 of 28 utterances are unusable, and left out: extra, train1, train2, train3." in warning
    )
    assert ids(damaged, "train") == {f"train{number}" for number in (0, *range(4, 27))}
    listed = re.findall(r"left out: data/train/.*?'(\w+)'", damaged.werflow("check").stdout)
    assert sorted(listed) == ["extra", "train1", "train2", "train3"]


def test_leaving_out_is_as_good_as_removing(damaged):
    damaged.configure(datasets={"train": {"leave_out": "unusable"}})
    keys = {step.key for step in damaged.steps("score")}
    for path in (damaged / "data/train").iterdir():
        table = read_table(path).items()
        write_table(
            path, {k: v for k, v in table if k not in ("extra", "train1", "train2", "train3")}
        )
    damaged.configure(datasets={"train": {"leave_out": []}})
    assert {step.key for step in damaged.steps("score")} == keys


def test_one_experiments_key_does_not_excuse_another(damaged):
    damaged.configure(
        experiments={"a": {"datasets": {"train": {"leave_out": "unusable"}}}, "b": {}}
    )
    assert "utterance 'train2'" in damaged.problems()


def test_most_of_a_set_is_never_left_out(tunes):
    for number in range(14):
        (tunes / f"audio/train{number}.wav").unlink()
    tunes.configure(datasets={"train": {"leave_out": "unusable"}})
    assert "14 of 27 utterances are unusable, which is too many" in tunes.problems()


@pytest.mark.parametrize("name", ["dev", "test"])
def test_dev_and_test_lose_only_utterances_that_the_config_names(tunes, name):
    (tunes / f"audio/{name}1.wav").unlink()
    assert f"add `leave_out: ['{name}1']` to datasets.{name}" in tunes.problems()
    tunes.configure(datasets={name: {"leave_out": "unusable"}})
    assert "must not shrink unseen" in tunes.problems()
    tunes.configure(datasets={name: {"leave_out": [f"{name}1"]}})
    assert len(ids(tunes, name)) == 3


def test_a_faulty_map_is_found_before_training(tunes):
    (tunes / "words.map").write_text("a b c d\n")
    tunes.configure(score={"map": "words.map"})
    assert "words.map:1: 4 columns" in tunes.problems()
