"""Untranscribed audio, loose transcripts, and the tables that say where a model stands."""

import re
import shutil

import numpy as np
import pytest
import soundfile
import soxr

from recordings import hiss
from support import DEMO, ROOT, SMALL, Project, read_table, write_table
from werflow.common import tensors
from werflow.common.errors import WerflowError
from werflow.common.spreadsheet import read_csv
from werflow.config.load import resolve
from werflow.corpus.conditions import CONDITIONS
from werflow.training.store import Index, gather_targets

NETWORKS = {"encoder": {"layers": 2, "size": 96, "bottleneck": 32}, "front": {"size": 16}}
SETS = {"datasets": {"train": "a", "dev": "b", "rest": "c"}}
TAUGHT = {"use": {"untranscribed": ["rest"]}}


def rows(path):
    return list(read_csv(path.read_text().splitlines()))


def stored_targets(project, name):
    targets = {}
    for path in project.folder.glob(f"results/work/chunks/{name}/*.json"):
        index = Index.load(path)
        numerators = gather_targets([path.with_suffix(".bin")], "lfmmi", index.spans())
        targets |= dict(zip(index.ids, numerators, strict=True))
    return targets


def add_untranscribed(project):
    """Prompts that no set has, singly and as a long recording; a test clip; and hiss."""
    (folder := project / "rest").mkdir()
    used = {path.stem for path in (project / "audio").iterdir()}
    clips = [ROOT / path for k, path in read_table(DEMO / "train/wav.scp").items() if k not in used]
    short = [clip for clip in clips if 1.5 < soundfile.info(clip).duration < 5]
    for clip in short[:12]:
        shutil.copy(clip, folder)
    parts = [np.r_[soundfile.read(clip)[0], hiss(1.5, n)] for n, clip in enumerate(short[12:30])]
    soundfile.write(folder / "talk.wav", np.concatenate(parts), 8000)
    soundfile.write(folder / "hiss.wav", hiss(5, 0), 8000)
    test_clip = next(iter(read_table(project / "data/test/wav.scp").values()))
    leaked = np.r_[hiss(1.003, 1), soundfile.read(project / test_clip)[0]] / 2
    soundfile.write(folder / "leaked.mp3", soxr.resample(leaked, 8000, 22050), 22050)


def add_loose_transcript(project):
    """Eight prompts in one clip, whose transcript has other words for the middle two."""
    text, audio = (read_table(project / f"data/train/{name}") for name in ("text", "wav.scp"))
    keys = [key for key in text if len(text[key].split()) >= 5]
    clips = [soundfile.read(project / audio[key])[0] for key in keys[:8]]
    soundfile.write(project / "audio/loose.wav", np.concatenate(clips), 8000)
    words = " ".join(text[key] for key in [*keys[:3], *keys[-3:], *keys[5:8]])
    for name, value in {
        "text": words,
        "wav.scp": "audio/loose.wav",
        "utt2spk": "train-take0",
    }.items():
        write_table(path := project / f"data/train/{name}", read_table(path) | {"loose": value})
    return np.cumsum([len(clip) / 8000 for clip in clips])


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    project = Project.from_demo(tmp_path_factory.mktemp("teaching"))
    add_untranscribed(project)
    project.ends = add_loose_transcript(project)
    project.configure(
        datasets={"rest": "rest", "train": {"chunks": 1}},
        **TAUGHT,
        model={"preset": "chain", "networks": NETWORKS},
        gmm=SMALL["gmm"] | {"last": "tri", "decode": False},
        train={"epochs": 3, "batch_size": 4, "lr": 0.01},
        perturb={"speeds": [0.9, 1]},
        conditions=True,
    )
    project.said = project.run(target="results/report.html").stdout
    return project


def test_wer_txt_has_the_model_with_and_without_the_untranscribed_audio(run):
    assert run.wer("default") < 25
    assert run.wer("default.supervised") < 25
    spans = [
        tensors.load(run / run.work(f"../{name}/chunks/statistics.safetensors"))[0]["spans"]
        for name in ("default", "default.supervised")
    ]
    kept = [
        row for row in rows(run / "results/default/model_labelled.csv") if row["verdict"] == "kept"
    ]
    assert len(spans[0]) - len(spans[1]) == 2 * len(kept) > 20


def test_test_audio_and_noise_are_left_out_and_a_long_recording_is_cut(run):
    verdicts = {}
    for row in rows(run / "results/default/model_labelled.csv"):
        verdicts.setdefault(row["utterance"], []).append(row["verdict"])
    assert set(verdicts["leaked"]) == {"in dev or test"}
    assert verdicts["hiss"] == ["no speech"]
    assert verdicts["talk"].count("kept") > 5
    assert "model-labelled" in run.said


def test_a_student_s_denominator_has_the_model_labelled_phones_too(run):
    counted = [[c.archive.maker.rule for c in step.lattices] for step in run.steps("denominator")]
    teacher, student = sorted(counted, key=len)
    assert student == [*teacher, "label_chunk", "label_chunk"]


def test_a_student_s_loss_is_as_near_zero_as_its_teacher_s(run):
    """The teacher's own costs, which are far below zero, are no part of it."""
    losses = dict(re.findall(r"^(\S+): epoch \S+ \| train loss (\S+)", run.said, re.MULTILINE))
    assert 0 < float(losses["default"]) < 1
    assert float(losses["default"]) == pytest.approx(float(losses["default.supervised"]), rel=0.5)


def test_a_teacher_knows_its_mean_confidence_on_dev(run):
    path = run / run.work("../default.supervised/calibration/scores.mean.json")
    dev = run.result("default.supervised/dev")
    written = dev["words"] + dev["insertions"] - dev["deletions"]
    right = 1 - (dev["insertions"] + dev["substitutions"]) / written
    assert float(path.read_text()) == pytest.approx(right, abs=0.1)


def test_a_new_file_labels_its_chunk_alone_and_leaves_the_teacher(run, tmp_path):
    project = run.copy(tmp_path / "more")
    soundfile.write(project / "rest/new.wav", hiss(2, 7), 8000)
    stale = project.stale()
    assert len(run.steps("label_chunk")) == 2
    assert [stale[rule] for rule in ("segment_chunk", "label_chunk", "select_model")] == [1, 1, 1]
    assert not stale["align_lattices"]


def test_a_student_resumes_to_the_same_bytes(run, tmp_path):
    project = run.copy(tmp_path / "again")
    before = tensors.load(project / "results/default/model.safetensors")[0]
    shutil.rmtree(project / "results/work/labels")
    last = project.work(link := "checkpoints/epoch3.chunk2.safetensors")
    project.discard(link)
    project.run(target=str(last))
    after = tensors.load(project / last)[0]
    assert all(after[name].tobytes() == array.tobytes() for name, array in before.items())


def test_the_parts_of_a_loose_transcript_that_fit_are_trained_on(run):
    (row,) = (r for r in rows(run / "results/default/left_out.csv") if r["utterance"] == "loose")
    assert run.ends[1] < float(row["start"]) < float(row["end"]) < run.ends[5]
    assert float(row["end"]) - float(row["start"]) > (run.ends[4] - run.ends[2]) / 2
    assert run.said.index("training leaves out") < run.said.index("epoch 1/")
    indexes = map(Index.load, run.folder.glob("results/work/chunks/train*/*.json"))
    parts = [len(index.parts["loose"]) for index in indexes if "loose" in index.ids]
    assert parts == [2] * 4  # at two speeds, under the teacher's denominator and the student's


def test_a_slower_copy_has_the_same_alignment_stretched(run):
    assert {str(step.at["set"]) for step in run.steps("align_lattices")} == {"train", "dev"}
    assert not [*run.folder.glob("results/work/features/features/train*/**/*.ark")]
    plain, slow = (stored_targets(run, name) for name in ("train", "train@speed0.9"))
    assert plain.keys() == slow.keys()
    times = [
        {pdf: arcs["frame"][arcs["pdf"] == pdf].min() for pdf in set(arcs["pdf"].tolist())}
        for arcs in (plain["loose"], slow["loose"])
    ]
    assert np.median([abs(time - 0.9 * times[1][pdf]) for pdf, time in times[0].items()]) < 2


def test_each_epoch_is_validated_before_the_next(run):
    said = [line for line in run.said.splitlines() if line.startswith("default: epoch")]
    epochs = [int(line.split()[2].split("/")[0]) for line in said]
    assert epochs == sorted(epochs)


def test_the_conditions_are_scored_and_in_the_report(run):
    rates = {
        r["condition"]: float(r["error_rate"]) for r in rows(run / "results/default/conditions.csv")
    }
    assert list(rates) == list(CONDITIONS)
    assert rates["clean"] == round(run.result("default/dev")["wer"], 2)
    assert rates["clean"] < max(rates["noise"], rates["babble"], rates["room"])
    page = (run / "results/report.html").read_text()
    assert "How default holds on dev" in page
    assert "model: pretrained" in page


def test_a_curve_trains_on_nested_shares_of_the_transcripts(project):
    project.configure(curve=[0.25, 0.5])
    plan = project.plan()
    ids = [{u.id for u in corpus.utterances("train")} for corpus in plan.corpora.values()]
    assert list(plan.corpora) == ["default", "default.25percent", "default.50percent"]
    assert ids[1] < ids[2] < ids[0]
    project.configure(curve=[0.5])
    project.run()
    half, whole = (
        row for row in rows(project / "results/default/curve.csv") if row["set"] == "test"
    )
    assert 0.35 < float(half["minutes"]) / float(whole["minutes"]) < 0.65
    assert float(whole["error_rate"]) == round(project.result()["wer"], 2)
    assert float(half["error_rate"]) == round(project.result("default.50percent/test")["wer"], 2)


def test_rounds_teach_one_another():
    config = resolve(SETS | TAUGHT | {"labelling": {"rounds": 3}})
    assert {name: experiment.teacher for name, experiment in config.experiments.items()} == {
        "default": "default.round2",
        "default.supervised": None,
        "default.round1": "default.supervised",
        "default.round2": "default.round1",
    }


@pytest.mark.parametrize(
    ("given", "fault"),
    [
        (TAUGHT | {"teacher": "large"}, "no experiment is named 'large'"),
        (TAUGHT | {"model": "ctc"}, "it needs LF-MMI"),
        ({"teacher": "default"}, "it needs `use"),
        ({"use": {"untranscribed": ["dev"]}}, "no other role"),
        ({"experiments": {"a": TAUGHT | {"teacher": "b"}, "b": {"model": "mlp"}}}, "with LF-MMI"),
        (TAUGHT | {"experiments": {"a": {"teacher": "b"}, "b": {"teacher": "a"}}}, "teach itself"),
    ],
)
def test_a_teacher_that_cannot_be_is_refused(given, fault):
    with pytest.raises(WerflowError, match=fault):
        resolve(SETS | given)


def test_a_teacher_with_other_phones_is_refused(project):
    experiments = {"letters": {"lexicon": None}, "student": TAUGHT | {"teacher": "letters"}}
    project.configure(model="chain", datasets={"rest": "audio"}, experiments=experiments)
    assert "other phones" in project.problems()


def test_a_dev_set_that_does_not_align_stops_nothing(run, tmp_path):
    project = run.copy(tmp_path / "loose dev")
    text = read_table(project / "data/dev/text")
    write_table(project / "data/dev/text", {key: f"{words} " * 15 for key, words in text.items()})
    project.configure(use={"untranscribed": []}, conditions=False)
    said = project.run(target="results/report.html").stdout
    assert "16 of 16 utterances of 'dev'" in said
    assert project.result("default/dev")["wer"] > 90
