"""One run with every refinement on, read from several sides."""

import json
import shutil

import numpy as np
import pytest

import werflow
from support import DEMO, read_table, write_table
from werflow.common import tensors
from werflow.kaldi.ark import read_ark
from werflow.kaldi.vectors import read_vectors
from werflow.lang.ngram import write_arpa
from werflow.training.store import Index

pytestmark = pytest.mark.xdist_group("refined")

STAGE = {"iterations": 4, "leaves": 130}
EVERYTHING = {
    "gmm": {"lda": STAGE | {"dim": 24}, "sat": STAGE, "pronunciations": True},
    "features": {"type": "fmllr"},
    "perturb": {"speeds": [0.9, 1], "volume": 6},
    "train": {"epochs": 2, "average": 2},
    "priors": "posteriors",
    "rescore": {"lm": "big.arpa"},
    "score": {"mbr": True},
    "experiments": {"once": {}, "twice": {"realign": 1}},
    "combine": {"both": ["once", "twice"]},
}


def write_lm(project, text=DEMO / "train/text", order=3, name="big.arpa"):
    """By default from all of the demo's training text, of which a project has a third.

    It holds no sentence of dev or test.
    """
    held_out = {s for n in ("dev", "test") for s in read_table(project / f"data/{n}/text").values()}
    sentences = [line.split() for line in read_table(text).values() if line not in held_out]
    write_arpa(sentences, order, project / name)


@pytest.fixture(scope="module")
def refined(trained, tmp_path_factory):
    project = trained.copy(tmp_path_factory.mktemp("refined") / "my project")
    project.configure(**EVERYTHING)
    write_lm(project)
    project.run()
    return project


@pytest.fixture
def copy(refined, tmp_path):
    return refined.copy(tmp_path / "my project")


def gathered(project, pattern):
    files = sorted((project / "results/work").glob(pattern))
    assert files
    return {key: matrix for file in files for key, matrix in read_ark(file)}


def test_every_system_is_scored_and_better_than_the_plain_network(trained, refined):
    """One voice has nothing to adapt to: test_adaptation.py holds the GMM to its gain."""
    for name in ("gmm", "once", "twice", "both"):
        assert refined.errors(name) < trained.errors()
    assert not refined.stale()


def test_each_speaker_has_one_affine_transform(refined, copy):
    copy.run("--until=project", "--forcerun=project", "--notemp")  # its files are temporary
    before, after = gathered(copy, "lda/test/*"), gathered(refined, "*/sat/two_pass/test/*")
    takes, moved = read_table(refined / "data/test/utt2spk"), 0
    for take in set(takes.values()):
        x, y = (np.vstack([m[k] for k in takes if takes[k] == take]) for m in (before, after))
        x1 = np.hstack([x, np.ones((len(x), 1))])
        assert x.shape[1] == 24
        assert np.abs(x1 @ np.linalg.lstsq(x1, y)[0] - y).max() < 2e-3
        moved += np.abs(x - y).mean() > 0.1
    assert moved


def test_a_slower_copy_is_longer_and_trained_on(refined):
    frames = {
        speed: sum(
            sum(Index.load(file).frames)
            for file in (refined / "results/work").glob(f"once/chunks/train@speed{speed}/*.json")
        )
        for speed in (0.9, 1.0)
    }
    assert frames[0.9] / frames[1.0] == pytest.approx(1 / 0.9, abs=0.01)
    history = sorted((refined / "results/work/once/validation").glob("*.json"))[-1]
    trained_on = json.loads(history.read_text())["rows"][0]["train"]["frames"]
    assert trained_on == pytest.approx(sum(frames.values()), rel=0.05)


def test_the_second_round_has_new_labels_and_the_first_rounds_weights(refined):
    work = refined / "results/work"
    old, new = (
        {
            key: ids
            for file in work.glob(f"{owner}/alignments/dev/*")
            for key, ids in read_vectors(file)
        }
        for owner in ("once", "twice")
    )
    same = np.concatenate([old[key] == new[key] for key in old.keys() & new.keys()])
    assert 0.4 < same.mean() < 1
    start = tensors.load(work / "twice/checkpoints/start.safetensors", ("networks.",))[0]
    first = tensors.load(refined / "results/once/model.safetensors")[0]
    assert all(np.array_equal(start[name], first[name]) for name in start)
    assert not list(work.glob("realignment/*/*.ark"))


def test_the_model_is_the_mean_of_its_checkpoints_with_its_own_priors(refined):
    model = tensors.load(refined / "results/once/model.safetensors")[0]
    a, b = (tensors.load(f)[0] for f in (refined / "results/work/once/checkpoints").glob("epoch*"))
    weights = [name for name in model if name.endswith("weight")]
    assert weights
    assert all(np.allclose(model[name], (a[name] + b[name]) / 2, atol=1e-7) for name in weights)
    assert sorted(refined.result("once/test")["epochs"]) == [1, 2]
    own, counted = model["counts.pdf"], a["counts.pdf"]
    assert own.sum() == pytest.approx(counted.sum(), rel=1e-3)
    assert 0.8 < np.corrcoef(own, counted)[0, 1] < 0.99999


def test_transcribing_repeats_the_workflow(copy):
    copy.run(target="results/twice/export/settings.json")
    shutil.move(copy / "results/twice/export", copy / "my model")
    audio = read_table(copy / "data/test/wav.scp")
    write_table(copy / "data/test/wav.scp", {key: copy / path for key, path in audio.items()})
    expected = read_table(copy / "results/twice/decode/test/hyp.txt")
    for times in (False, True):
        heard = werflow.transcribe(copy / "my model", copy / "data/test", times=times)
        assert {each.id: each.text for each in heard} == expected


def test_what_is_decoded_never_depends_on_its_transcripts(copy):
    before = {step.key for step in copy.steps("adapt")}
    for name in ("test", "dev"):
        text = read_table(copy / f"data/{name}/text")
        write_table(copy / f"data/{name}/text", text | {min(text): text[max(text)]})
    two_pass = copy.steps("adapt")
    assert {step.at["set"] for step in two_pass} == {"dev", "test"}
    assert {step.key for step in two_pass} <= before


@pytest.mark.parametrize(
    ("change", "first", "spared"),
    [
        ({"decode": {"beam": 12}}, "decode_chunk", "adapt"),
        ({"lm_order": 2}, "adapt", "train_chunk"),
        ({"score": {"mbr": False}}, "tune_weights", "rescore_chunk"),
        ({"gmm": {"sat": {"iterations": 3}}}, "train_sat", "train_lda"),
        ({"perturb": {"volume": 3}}, "train_chunk", "train_sat"),
    ],
)
def test_a_change_repeats_only_what_follows_it(copy, change, first, spared):
    copy.configure(**change)
    stale = copy.stale()
    assert stale[first]
    assert not stale[spared]


def test_another_rescoring_lm_decodes_nothing(copy):
    write_lm(copy, order=2)
    assert set(copy.stale()) == {"rescoring_lm", "rescore_chunk", "tune_weights", "score", "wer"}


@pytest.mark.parametrize(("commoner", "rarer"), [("tu", "tuu"), ("tuu", "tu")])
def test_training_text_chooses_between_homophones(project, commoner, rarer):
    with open(project / "lexicon.txt", "a") as lexicon:
        lexicon.write("tu T UW UW\ntuu T UW UW\n")
    text = read_table(project / "data/train/text")
    write_table(project / "data/train/text", text | {min(text): f"{commoner} {rarer} {commoner}"})
    ways = project.steps("grammar")[0].vocabulary.read().lexicon
    assert (ways[commoner][0][1], ways[rarer][0][1]) == (1, 0.98)


def test_a_given_graph_is_rescored(trained, kaldi_project):
    """Its own trigram must change nothing, and a unigram of the same text must do harm."""
    project, before = kaldi_project, kaldi_project.errors()
    shutil.copyfile(trained / "results/work/default/graph/G.fst", project / "G.fst")
    for name, order in [("unigram", 1), ("trigram", 3)]:
        write_lm(project, project / "data/train/text", order, f"{name}.arpa")
        rescore = {"lm": f"{name}.arpa", "replaces": "G.fst"}
        project.configure(experiments={name: {"rescore": rescore}})
    assert "decode_chunk" not in project.stale()
    project.run()
    assert project.errors("trigram") == before < project.errors("unigram")
