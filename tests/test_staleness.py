"""Only stale steps run again, and what they leave is what a clean run would."""

import os
import random
import re
import shutil
import sys
from collections import Counter

import numpy as np
import pytest
import soundfile

from support import ROOT, overwrite, read_table, write_table
from werflow.lang.ngram import write_arpa

SCORING = {"score", "wer"}
DECODING = {"decode_chunk", "tune_weights"} | SCORING
AFTER_TRAINING = {"select_model", "publish_model", "forward_chunk"} | DECODING
TRAINING = {"train_chunk", "keep_checkpoint", "validate"} | AFTER_TRAINING


def edit_line(path, key, value):
    """A value of None removes the line."""
    table = read_table(path) | {key: value}
    write_table(path, {k: v for k, v in table.items() if v is not None})


def first(project, name):
    return next(iter(read_table(project / f"data/{name}/text")))


def quieten(project, key):
    samples, rate = soundfile.read(path := project / f"audio/{key}.flac")
    soundfile.write(path, samples / 2, rate)


def members(project):
    return {
        utterance.id: (step.at["set"], step.at["chunk"])
        for step in project.steps("features")
        for utterance in step.segments.read()
    }


def test_times_places_comments_and_snakemakes_memory_do_not_matter(project, tmp_path):
    project.folder = project.folder.rename(tmp_path / "moved")
    shutil.rmtree(project / ".snakemake")
    with open(project / "config/config.yaml", "a") as config:
        config.write("# a thought\nseed: 1234\n")
    times = random.Random(0)
    for path in project.folder.rglob("*"):
        os.utime(path, (moment := times.randrange(10**9), moment), follow_symlinks=False)
    assert "Nothing to be done" in project.run().stdout


def test_beam(project):
    project.configure(decode={"beam": 10})
    assert set(project.stale()) == DECODING | {"gmm_decode_chunk"}


def test_test_transcript(project):
    edit_line(project / "data/test/text", first(project, "test"), "press one")
    assert project.stale() == {"score": 2, "wer": 1}


@pytest.mark.parametrize("change", ["edit", "add", "remove"])
def test_one_test_utterance(project, change):
    key, before = first(project, "test"), members(project)
    if change == "edit":
        quieten(project, key)
    for name in ("text", "wav.scp", "utt2spk") if change != "edit" else ():
        path = project / "data/test" / name
        edit_line(path, *(("new", read_table(path)[key]) if change == "add" else (key, None)))
    once = ["features", "make_chunk", "forward_chunk", "decode_chunk", "gmm_decode_chunk", "wer"]
    assert project.stale() == dict.fromkeys(once, 1) | {"score": 2}
    after = members(project)
    assert len({place for place in after.values() if place[0] == "test"}) == 2
    assert all(after[key] == before[key] for key in before.keys() & after.keys())


def test_language_model(project):
    write_arpa([["press", "one"], ["pound", "key"]], 2, project / "other.arpa")
    project.configure(lm="other.arpa")
    assert set(project.stale()) == {"grammar", "graph", "gmm_decode_chunk"} | DECODING


def test_a_word_that_nobody_says(project):
    with open(project / "lexicon.txt", "a") as lexicon:
        lexicon.write("zebra Z IY B R AH\n")
    assert not project.stale()


def test_more_epochs_then_fewer(kaldi_project):
    project, original = kaldi_project, kaldi_project.published()
    project.configure(train={"epochs": 5})
    pending = project.pending()
    assert pending == project.stale()
    assert (set(pending), pending["train_chunk"]) == (TRAINING, 4)
    output = project.run().stdout
    assert [f"epoch {n}/5 |" in output for n in range(1, 6)] == [False] * 3 + [True] * 2
    project.configure(train={"epochs": 3})
    assert set(project.stale()) == {"publish_model"} | SCORING
    project.run()
    assert project.published() == original
    project.configure(train={"epochs": 2})
    assert set(project.stale()) == AFTER_TRAINING
    project.configure(train={"epochs": 5, "decay": "cosine"})
    assert project.stale()["train_chunk"] == 10


@pytest.mark.parametrize(
    "schedule", [{"batch_size": "128*2|64*1"}, {"lr": "0.08*1|0.01*2"}], ids=["batch", "rate"]
)
def test_a_schedule_from_some_epoch(project, schedule):
    project.configure(train=schedule)
    epochs = {step.at["epoch"] for step in project.stale_steps() if step.rule == "train_chunk"}
    assert epochs == ({3} if "batch_size" in schedule else {2, 3})
    assert project.stale()["train_chunk"] == 2 * len(epochs)


@pytest.mark.parametrize(
    ("change", "more"),
    [
        ({"train": {"lr": 0.05}}, set()),
        ({"datasets": {"train": {"chunks": 3}}}, set()),
        ({"seed": 1}, {"init_model"}),
        ({"model": {"networks": {"encoder": {"size": 80}}}}, {"init_model"}),
    ],
)
def test_training_settings(project, change, more):
    project.configure(**change)
    assert set(project.stale()) == TRAINING | more


def test_swapping_two_values(project):
    project.configure(gmm={"mono": {"iterations": 5}, "tri": {"iterations": 10}})
    assert project.stale()["train_mono"] == project.stale()["train_tri"] == 1


def test_training_data(project):
    quieten(project, first(project, "train"))
    stale = project.stale()
    assert (stale["features"], stale["train_mono"], stale["train_chunk"]) == (1, 1, 6)
    assert "grammar" not in stale


def test_one_matrix_of_an_archive(kaldi_project):
    path = kaldi_project / "data/test/feats.ark"
    data = bytearray(path.read_bytes())
    data[-1] ^= 0x55
    path.write_bytes(data)
    assert kaldi_project.stale() == dict.fromkeys(
        ["features", "make_chunk", "forward_chunk", "decode_chunk", *SCORING], 1
    )


@pytest.fixture
def edit_code(project, tmp_path):
    """Edits a file in a copy of the workflow, and says what that copy would run."""
    for name in ("workflow", "profiles", "envs"):
        shutil.copytree(ROOT / name, tmp_path / "checkout" / name)
    shutil.copy(ROOT / "Snakefile", tmp_path / "checkout")
    source = tmp_path / "checkout/workflow/src"

    def edit(files, pattern, replacement):
        paths = list(source.glob(files))
        edited = [re.subn(pattern, replacement, path.read_text(), flags=re.M) for path in paths]
        assert any(count for _, count in edited)
        for path, (text, _) in zip(paths, edited, strict=True):
            path.write_text(text)

    def pending():
        return set(project.pending("--snakefile", tmp_path / "checkout/Snakefile"))

    return edit, pending


def test_code_counts_for_the_steps_that_run_it(edit_code):
    edit, pending = edit_code
    edit("**/*.py", r'(raise WerflowError\(\s*f?")', r"\1Sorry: ")
    edit("werflow/training/loop.py", r"\Z", 'UNUSED = 1\n# a comment\n"""and a docstring"""\n')
    edit("werflow/engine/runner.py", "^FULL_BELOW = ", "FULL_BELOW = 1 + ")
    edit("werflow/monitor/*.py", r"\Z", "print(end='')\n")
    edit("werflow/models/recurrent/lstm.py", r"\Z", "CHANGED = 1\n")
    assert pending() == set()
    edit("werflow/scoring/bootstrap.py", r"default_rng\(", "default_rng(1 + ")
    assert pending() == SCORING
    edit("werflow/training/loop.py", "^LOOK_EVERY = ", "LOOK_EVERY = 1 + ")
    assert pending() == TRAINING


@pytest.mark.parametrize("cuda_graphs", [None, False])
def test_a_kernel_counts_only_under_cuda_graphs(project, edit_code, cuda_graphs):
    edit, pending = edit_code
    project.configure(train={"cuda_graphs": cuda_graphs, "epochs": 1})
    project.make("validate")
    assert "train_chunk" not in pending()
    edit("werflow/models/*/*.cu", r"\Z", "// changed\n")
    assert ("train_chunk" in pending()) == (cuda_graphs is None)


def own_network(project, width=64, gain=1):
    (project / "sizes.py").write_text(f"WIDTH = {width}\n")
    (project / "gain.txt").write_text(str(gain))
    (project / "mine.py").write_text(
        "from torch import nn\nWIDTH = __import__('sizes').WIDTH\n"
        "class Mine(nn.Linear):\n"
        "    def __init__(self, options, inp_dim):\n"
        "        super().__init__(inp_dim, WIDTH)\n"
        "        self.weight.data *= float(open('gain.txt').read())\n"
        "        self.out_dim = WIDTH\n"
    )
    encoder = {"type": "custom", "library": "mine", "class": "Mine"}
    project.write_config(
        project.config | {"model": {"preset": "mlp", "networks": {"encoder": encoder}}}
    )


@pytest.mark.parametrize(
    ("link", "result", "remade"),
    [
        ("lattices/posteriors/test/1.lat.gz", "decode/test/hyp.txt", {"decode_chunk", *SCORING}),
        ("checkpoints/best.safetensors", "model.safetensors", {"select_model", "publish_model"}),
    ],
)
def test_an_overwritten_file_is_made_again_when_it_is_needed(kaldi_project, link, result, remade):
    overwrite(kaldi_project / kaldi_project.work(link))
    assert not kaldi_project.stale()
    (kaldi_project / "results/default" / result).unlink()
    assert set(kaldi_project.stale()) == {"wer", *remade}


def test_overwritten_features_are_not_trained_on(kaldi_project):
    for link in ("features/features/train/1.ark", "chunks/train/1.bin"):
        overwrite(kaldi_project / kaldi_project.work(link))
    kaldi_project.configure(seed=2)
    assert (kaldi_project.stale()["features"], kaldi_project.stale()["make_chunk"]) == (1, 1)


def test_damage_is_mended_with_the_least_work(project):
    original, work = project.published(), project / "results/work/default"
    shutil.rmtree(project / "results/work/features")
    assert not project.stale()
    os.truncate(work / "checkpoints/epoch2.chunk2.safetensors", 100)
    os.truncate(work / "checkpoints/best.safetensors", 100)
    (project / "results/default/model.safetensors").unlink()
    (project / "results/gmm/decode/test/hyp.txt").unlink()
    shutil.rmtree(project / "results/work/gmm/lattices/test")
    edited = (project / "results/wer.txt").read_text().replace("WER", "wer")
    (project / "results/wer.txt").write_text(edited)
    assert project.pending() == {
        "train_chunk": 2, "keep_checkpoint": 1, "select_model": 1, "publish_model": 1,
        "features": 2, "gmm_decode_chunk": 2, "score": 1, "wer": 1,
    }  # fmt: skip
    project.run()
    assert project.published() == original
    assert not project.stale()


def test_a_changed_setting_is_seen_without_snakemakes_memory(project):
    shutil.rmtree(project / ".snakemake")
    project.configure(train={"lr": 0.05})
    assert set(project.pending()) == TRAINING


def test_forcing_a_rule_takes_what_follows(project):
    assert set(project.pending("--forcerun", "decode_chunk")) == DECODING


def test_staleness_is_seen_at_the_far_end_of_a_long_chain(kaldi_project):
    kaldi_project.configure(datasets={"train": {"chunks": 50}}, train={"epochs": 12})
    key = kaldi_project.steps("keep_checkpoint")[-1].key
    last = f"results/work/checkpoints/epoch12.chunk50-{key}.safetensors"
    assert kaldi_project.pending(target=last)["train_chunk"] == 600


def test_an_unchanged_corpus_is_not_read_again(project, monkeypatch):
    monkeypatch.setattr("werflow.engine.digests.SETTLE_NANOSECONDS", 0)
    project.plan()
    opened, watching = Counter(), [True]
    sys.addaudithook(
        lambda event, args: watching and event == "open" and opened.update([str(args[0])])
    )
    key = first(project, "test")
    os.utime(project / f"audio/{key}.flac")
    project.plan()
    watching.clear()
    assert {path for path in opened if path.endswith(".flac")} == {f"audio/{key}.flac"}


def _damage(project, draw, how):
    files = sorted(p for p in (project / "results").rglob("*") if p.is_file() and p.stat().st_size)
    for path in draw.sample([p for p in files if not ("monitor" in p.parts or p.is_symlink())], 12):
        how(path)


def _drop_utterance(project, draw, name):
    key = draw.choice(sorted(read_table(project / f"data/{name}/text")))
    for file in ("text", "feats.scp", "utt2spk"):
        edit_line(project / f"data/{name}/{file}", key, None)


def _behind_pipes(project, draw):
    """New gains for dev and test, in files that their pipes read through a pattern and a script."""
    gains = [draw.uniform(0.3, 0.9) for _ in range(2)]
    rows = "\n".join(" ".join(map(str, row)) for row in gains[0] * np.eye(13))
    (project / "gain.mat").write_text(f"[ {rows} ]\n")
    (project / "gain.txt").write_text(f"{gains[1]}\n")
    (project / "scale.sh").write_text("copy-matrix --scale=$(cat gain.txt) ark:- ark:-\n")
    pipes = {"dev": "transform-feats 'cat gain.m* |' ark:- ark:-", "test": "sh scale.sh"}
    for name, pipe in pipes.items():
        archive = {"scp": f"data/{name}/feats.scp", "pipe": pipe}
        project.configure(datasets={name: {"archives": {"features": archive}}})


EDITS = [
    lambda p, draw: p.configure(decode={"beam": draw.choice([8, 9, 10])}),
    lambda p, draw: p.configure(train={"epochs": draw.choice([1, 2, 4])}),
    lambda p, draw: p.configure(train={"batch_size": f"128*{draw.choice([1, 2])}|200*1"}),
    lambda p, draw: p.configure(seed=draw.randrange(9)),
    lambda p, draw: p.configure(datasets={"test": {"chunks": draw.randrange(1, 5)}}),
    lambda p, draw: p.configure(experiments={"default": {}, "x": {"score": {"penalties": [1]}}}),
    lambda p, draw: edit_line(p / "data/test/text", first(p, "test"), draw.choice(["one", ""])),
    lambda p, draw: edit_line(p / "data/dev/text", first(p, "dev"), "press the key"),
    lambda p, draw: _drop_utterance(p, draw, draw.choice(["train", "dev", "test"])),
    lambda p, draw: _damage(p, draw, os.unlink),
    lambda p, draw: _damage(p, draw, lambda path: os.truncate(path, path.stat().st_size // 2)),
    lambda p, draw: _damage(p, draw, overwrite),
    lambda p, draw: own_network(p, width=draw.randrange(40, 64)),
    lambda p, draw: own_network(p, gain=draw.choice([0.5, 2])),
    lambda p, draw: shutil.rmtree(p / ".snakemake", ignore_errors=True),
]  # fmt: skip


@pytest.mark.parametrize("seed", range(int(os.environ.get("WERFLOW_TEST_SEEDS", "1"))))
def test_any_series_of_edits_ends_as_a_clean_run_would(kaldi_project, tmp_path, seed):
    project, draw = kaldi_project, random.Random(seed)
    edits = draw.sample(EDITS, len(EDITS))
    own_network(project)
    for start in range(0, len(edits), 5):
        for edit in edits[start : start + 5]:
            edit(project, draw)
        _behind_pipes(project, draw)
        project.run()
    clean = project.copy(tmp_path / "clean", results=False)
    clean.run()
    assert project.published() == clean.published()
    assert not project.pending()


def test_a_set_that_is_dropped_leaves_no_hypotheses_behind(kaldi_project):
    kaldi_project.configure(use={"test": []})
    kaldi_project.run()
    assert "test" not in (kaldi_project / "results/wer.txt").read_text()
    assert not (kaldi_project / "results/default/decode/test").exists()
    assert (kaldi_project / "results/work/.superseded/default/decode/test/hyp.txt").exists()
