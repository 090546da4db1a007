"""One run of the `chain` and `ctc` presets, made small, and read from several sides."""

import json
import re
import shutil

import numpy as np
import pytest
import soundfile
import torch

import werflow
import werflow_runtime
from forms import FORMS, add_forms, assert_the_export_gives_the_line
from recordings import assert_clips_are_independent, hiss, speechless
from support import read_table, write_table
from unknown_words import share_of_new_words_found
from werflow.common import tensors
from werflow.engine.step import in_order
from werflow.kaldi.transitions import read_transitions
from werflow.scoring.errors import count
from werflow.training.acoustic import Acoustic
from werflow.training.inference import scores
from werflow.training.statistics import COUNT_FLOOR

pytestmark = pytest.mark.xdist_group("sequence")

NARROW = {"networks": {"encoder": {"layers": 2, "size": 96, "bottleneck": 32}}}
QUICK = {"epochs": 8, "batch_size": 4, "lr": 0.01}
STAGE = {"iterations": 4, "leaves": 130}
EXPERIMENTS = {
    "chain": {
        "model": {"preset": "chain", **NARROW},
        "gmm": {"lda": STAGE | {"dim": 24}, "sat": STAGE},
    },
    "ctc": {
        "model": {"preset": "ctc", **NARROW},
        "train": {"epochs": 24, "corrupt": {"share": 0.3}},
    },
}
OTHERS = {
    "adapted": EXPERIMENTS["chain"] | {"streams": {"adapted": {"type": "fmllr"}}},
    "mlp": {"train": {"epochs": 1, "batch_size": 128, "lr": 0.08}},
}
BUDGET = {"chain": 20, "ctc": 50}  # % of dev and test words; an untrained network loses them all


@pytest.fixture(scope="module")
def run(trained, tmp_path_factory):
    """One training utterance has far more words than its audio could hold."""
    project = trained.copy(tmp_path_factory.mktemp("sequence") / "my project")
    text = read_table(project / "data/train/text")
    project.crowded = next(iter(text))
    text[project.crowded] = " ".join([text[project.crowded]] * 12)
    write_table(project / "data/train/text", text)
    project.configure(
        experiments=EXPERIMENTS | OTHERS,
        train=QUICK,
        perturb={"speeds": [1]},
        combine={"both": [*BUDGET]},
    )
    add_forms(project)
    project.said = project.werflow(
        "run", "-c1", "results/wer.txt", "exports", "results/chain/lang", timeout=900
    ).stdout
    return project


def wer(project, name):
    results = [project.result(f"{name}/{each}") for each in ("dev", "test")]
    return 100 * sum(each["errors"] for each in results) / sum(each["words"] for each in results)


def test_both_recognise_speech_and_combine(run):
    for name, budget in BUDGET.items():
        assert wer(run, name) < budget
    assert wer(run, "both") <= max(wer(run, name) for name in BUDGET)


def test_chain_still_reads_fmllr_features_if_asked(run):
    manifest = json.loads((run / "results/adapted/export/settings.json").read_text())
    assert manifest["front_ends"]["adapted"]["fmllr"]
    assert wer(run, "adapted") < BUDGET["chain"]


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_a_clip_s_words_do_not_depend_on_the_other_files(run, name, tmp_path):
    assert_clips_are_independent(run, name, tmp_path)


def test_level_and_pauses_add_few_errors(run):
    text, audio = (read_table(run / f"data/test/{name}") for name in ("text", "wav.scp"))
    clips = [soundfile.read(run / audio[key])[0] for key in text]
    spoken, zeros = " ".join(text.values()).split(), np.zeros(16000)
    conditions = {
        "clean": clips,
        "quiet": [np.round(clip * 1024) / 32768 for clip in clips],
        "zeros": [np.r_[zeros, clip, zeros] for clip in clips],
        "hiss": [np.r_[hiss(2, n), clip, hiss(3, n)] for n, clip in enumerate(clips)],
        "joined": [np.concatenate([np.r_[hiss(1, n), clip] for n, clip in enumerate(clips)])],
    }
    errors = {}
    with werflow.load(run / "results/chain", cores=1) as model:
        for name, arrays in conditions.items():
            words = " ".join(clip.text for clip in model.transcribe(arrays, rate=8000)).split()
            errors[name] = count(spoken, words).errors
    assert max(errors.values()) <= errors["clean"] + 5, errors


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_no_speech_gives_no_words(run, name):
    sounds = {(s, kind): x for s in (0.1, 1, 12, 61) for kind, x in speechless(s).items()}
    with werflow.load(run / "results" / name, cores=1) as model:
        transcripts = model.transcribe([*sounds.values()], rate=8000)
    assert {key: t.text for key, t in zip(sounds, transcripts, strict=True) if t.text} == {}


def test_ctc_needs_no_gmm(project):
    project.configure(model="ctc")
    rules = {step.rule for step in in_order(project.steps("wer"))}
    assert {"ctc_labels", "score"} <= rules
    assert not rules & {"train_mono", "align", "graph"}


def test_ctc_posteriors_are_divided_by_the_labels_shares_of_the_training_frames(run):
    acoustic = Acoustic.load(run / "results/ctc/model.safetensors", torch.device("cpu"))
    counts = acoustic.statistics["counts.pdf"] - COUNT_FLOOR
    audio = read_table(run / "data/train/wav.scp")
    seconds = sum(soundfile.info(run / audio[key]).duration for key in audio.keys() - {run.crowded})
    assert counts.sum() == pytest.approx(seconds / 0.03, rel=0.02)
    assert 5 < counts[1:].sum() / seconds < 15  # phones a second
    (found,) = scores(acoustic, np.zeros(30, acoustic.row), [30], "scores")
    priors = acoustic.log_priors("pdf").numpy()
    assert np.exp(found / 10 + priors).sum(axis=1) == pytest.approx(1, abs=1e-4)


def test_an_utterance_too_short_for_its_text_is_named_and_left_out(run):
    assert re.search(rf"1 of 140 utterances .*'{run.crowded}'.* too few frames", run.said)  # CTC
    for name in ("chain", "adapted"):
        (row,) = (run / f"results/{name}/left_out.csv").read_text().splitlines()[1:]
        assert row.startswith(f"train,{run.crowded},0.0,")
        assert f"results/{name}/left_out.csv" in run.said


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", [*EXPERIMENTS, "mlp"])
def test_the_export_gives_the_line_in_wer_txt(run, name, form, tmp_path):
    assert_the_export_gives_the_line(run, name, form, tmp_path)


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_a_word_at_nine_seconds_is_reported_there(run, name, tmp_path):
    clips = [soundfile.read(run / path) for path in read_table(run / "data/test/wav.scp").values()]
    samples, rate = np.concatenate([clip for clip, _ in clips[:8]]), clips[0][1]
    soundfile.write(tmp_path / "joined.wav", samples, rate)
    (found,) = werflow.transcribe(run / "results" / name, tmp_path / "joined.wav", times=True)
    assert len(samples) / rate > 9
    assert found.words[-1].end == pytest.approx(len(samples) / rate - 0.2, abs=0.3)


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_a_loaded_export_aligns_the_words_where_it_hears_them(run, name):
    files = [run / path for path in read_table(run / "data/test/wav.scp").values()]
    with werflow.load(run / "results" / name, cores=1) as model:
        heard = [each for each in model.transcribe(files, times=True) if each.words]
        found = model.align([run / f"audio/{h.id}.flac" for h in heard], [h.text for h in heard])
    pairs = [(h.words[-1], a.words[-1]) for h, a in zip(heard, found, strict=True) if a.words]
    assert len(pairs) >= 14
    assert np.median([abs(a.start - b.start) for a, b in pairs]) < 0.1


def test_the_lang_folder_has_the_hmm_of_the_lattices(run):
    published = read_transitions(run / "results/chain/lang/final.mdl")
    header = tensors.load(run / "results/chain/model.safetensors", ())[1]
    assert published.chain
    assert published.size("pdf") == header["sizes"]["pdf"]


@pytest.mark.slow
def test_training_resumes_to_the_same_bytes(run, tmp_path):
    project = run.copy(tmp_path / "again")
    for pattern in ("checkpoints/epoch[78]*", "checkpoints/best*"):
        for link in list((project / "results/work/chain").glob(pattern)):
            link.resolve().unlink()
    (project / "results/chain/model.safetensors").unlink()
    assert project.stale()["train_chunk"] == 4
    project.run()
    assert project.published() == run.published()


@pytest.fixture
def given(run, kaldi_project):
    """A Kaldi experiment with a chain folder, which holds the tree, its model and the graph."""
    (folder := kaldi_project / "exp/chain/graph").mkdir(parents=True)
    for name in ("tree", "final.mdl"):
        shutil.copyfile(run / "results/chain/lang" / name, folder.parent / name)
    for name in ("HCLG.fst", "words.txt"):
        shutil.copyfile(run / "results/chain/export" / name, folder / name)
    kaldi_project.configure(
        graph="exp/chain/graph", model=EXPERIMENTS["chain"]["model"], train=QUICK
    )
    return kaldi_project


@pytest.mark.slow
def test_kaldi_s_chain_tree_and_graph_are_taken_as_given(given):
    given.run()
    assert wer(given, "default") < BUDGET["chain"]
    given.run(target="results/default/export/settings.json")
    assert (
        json.loads((given / "results/default/export/settings.json").read_text())["network"][
            "frame_shift"
        ]
        == 0.03
    )


def test_a_given_chain_graph_needs_no_model_key(given):
    given.write_config({key: value for key, value in given.config.items() if key != "model"})
    assert given.steps("denominator")


def test_a_given_chain_folder_must_fit(given):
    (given / "exp/chain/frame_subsampling_factor").write_text("4\n")
    assert "is 4, but the model's output has a frame for every 3" in given.problems()
    (given / "exp/chain/frame_subsampling_factor").unlink()
    given.configure(graph="exp/tri1/graph")
    assert "exp/tri1 has no chain `tree` and `final.mdl`" in given.problems()
    given.configure(lfmmi={"dir": "exp/chain"})
    assert "are from different HMMs" in given.problems()
    given.configure(model="ctc")
    assert "cost_ctc makes its own HMM and graph" in given.problems()


@pytest.mark.parametrize("name", ["ctc", "mlp"])
def test_the_runtime_gives_the_words_and_times_that_kaldi_does(run, name, tmp_path):
    """At the scale that Kaldi searches with, and widely enough for both to find the best path."""
    export = shutil.copytree(run / "results" / name / "export", tmp_path / "export")
    manifest = json.loads((export / "settings.json").read_text())
    manifest |= {"lm_weight": 10, "decode": {"lattice_beam": 2}}
    (export / "settings.json").write_text(json.dumps(manifest))
    files = [run / path for path in read_table(run / "data/test/wav.scp").values()]
    ours = werflow_runtime.load(export).transcribe(files, times=True)
    kaldi = werflow.transcribe(export, files, times=True)
    alike = [(a, b) for a, b in zip(ours, kaldi, strict=True) if a.text == b.text]
    assert len(alike) >= 14
    pairs = [pair for a, b in alike for pair in zip(a.words, b.words, strict=True)]
    assert np.mean([(a.start, a.end) == (b.start, b.end) for a, b in pairs]) > 0.9


def test_ctc_takes_new_words_and_a_triphone_graph_says_that_it_cannot(run):
    assert share_of_new_words_found(run / "results/ctc/export") >= 0.6
    with pytest.raises(werflow.WerflowError, match="cannot take new words"):
        werflow_runtime.load(run / "results/mlp", ["word"])


def test_the_runtime_says_why_it_cannot_run_fmllr(run):
    with pytest.raises(werflow.WerflowError, match=r"cannot run this model, since .* fMLLR"):
        werflow_runtime.load(run / "results/adapted")
