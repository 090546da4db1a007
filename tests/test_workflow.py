"""The main job, end to end, on real speech."""

import csv
import json
import os
import re

import numpy as np
import pytest

from support import read_table, write_table
from werflow.common import tensors
from werflow.decoding.scores import count_frames, read_scores
from werflow.kaldi.ark import read_ark

LINE = r"%WER \d+\.\d\d \[ \d+ / \d+, \d+ ins, \d+ del, \d+ sub \] (\S+)"


def epochs(project, name="default"):
    with open(project / f"results/{name}/epochs.csv") as stream:
        return list(csv.DictReader(stream))


def test_wer_txt_has_a_line_per_system_and_set(trained, trained_from_kaldi):
    def names(project):
        lines = (project / "results/wer.txt").read_text().splitlines()
        return [re.fullmatch(LINE, line)[1] for line in lines]

    assert names(trained) == ["default/dev", "default/test", "gmm/dev", "gmm/test"]
    assert names(trained_from_kaldi) == ["default/dev", "default/test"]


def test_speech_is_recognised(trained, trained_from_kaldi):
    assert trained.result("gmm/test")["wer"] < 25
    assert trained.result()["wer"] < 45
    assert trained_from_kaldi.result()["wer"] < 45


@pytest.mark.parametrize("system", ["default", "gmm"])
def test_kaldi_counts_the_same_errors(trained, kaldi, system):
    hypotheses = trained / f"results/{system}/decode/test/hyp.txt"
    said = kaldi.run(
        ["compute-wer", "--mode=strict", f"ark:{trained / 'data/test/text'}", f"ark:{hypotheses}"]
    )
    assert f"{said.splitlines()[0]} {system}/test\n" in (trained / "results/wer.txt").read_text()


def test_wer_json_has_interval_speakers_and_provenance(trained):
    summary, result = json.loads((trained / "results/wer.json").read_text()), trained.result()
    assert summary["format"] == 1
    assert result["interval"][0] < result["wer"] < result["interval"][1]
    assert [row["speaker"] for row in result["speakers"]] == [f"test-take{n}" for n in range(4)]
    assert sum(row["errors"] for row in result["speakers"]) == result["errors"]
    assert summary["provenance"]["experiments"]["default"]["config"]["decode"]["beam"] == 11


def test_the_epoch_is_the_best_on_dev(trained):
    rows = epochs(trained)
    best = min(rows, key=lambda row: float(row["valid_dev_error"]))
    assert [row for row in rows if row["chosen"] == "1"] == [best]
    assert trained.result()["epochs"] == [int(best["epoch"])]


def test_only_validated_checkpoints_are_kept(trained):
    kept = {path.name for path in (trained / "results/work").rglob("epoch*.safetensors")}
    kept = {re.sub(r"-\w+", "", name) for name in kept}
    assert kept == {f"epoch{n}.chunk2.safetensors" for n in (1, 2, 3)}


def test_scores_are_posteriors_over_priors_for_every_frame(trained):
    work = trained / "results/work/default"
    counts = tensors.load(trained / "results/default/model.safetensors")[0]["counts.pdf"]
    assert set(counts % 1) == {0.5}
    features, scores = (
        {key: matrix for path in (work / folder).iterdir() for key, matrix in read(path)}
        for folder, read in [
            ("features/features/test", read_ark),
            ("forward/posteriors/test", read_scores),
        ]
    )
    assert len(scores) == 16
    assert {k: len(m) for k, m in scores.items()} == {k: len(m) for k, m in features.items()}
    sums = np.exp(np.vstack(list(scores.values()))) @ (counts / counts.sum())
    np.testing.assert_allclose(sums, 1, atol=0.15)  # each score is rounded, and without bias
    assert sums.mean() == pytest.approx(1, abs=0.005)


def test_features_take_two_bytes_a_value_and_scores_under_one(trained):
    work = trained / "results/work/default"

    def size(pattern):
        return sum(path.stat().st_size for path in work.glob(pattern))

    frames = sum(count_frames(path) for path in work.glob("forward/posteriors/test/*"))
    states = len(tensors.load(trained / "results/default/model.safetensors")[0]["counts.pdf"])
    assert size("forward/posteriors/test/*") < 0.75 * frames * states
    assert size("features/features/test/*") == pytest.approx(2 * 39 * frames, rel=0.01)
    assert size("chunks/test/*.bin") == 2 * 39 * frames


def test_test_transcripts_choose_nothing_and_chunking_changes_nothing(project):
    before = project.result(), (project / "results/default/decode/test/hyp.txt").read_text()
    text = read_table(project / "data/test/text")
    (project / "data/test/text").write_text("".join(f"{key} press\n" for key in text))
    project.configure(datasets={"test": {"chunks": 7}})
    project.run()
    after = project.result()
    assert after["wer"] > 100
    assert [after[k] for k in ("lm_weight", "penalty", "epochs")] == [
        before[0][k] for k in ("lm_weight", "penalty", "epochs")
    ]
    assert (project / "results/default/decode/test/hyp.txt").read_text() == before[1]


def test_letters_stand_in_for_a_lexicon_and_the_demo_config_does_not_leak(trained, tmp_path):
    project = trained.copy(tmp_path / "letters", results=False)
    config = project.config
    del config["lexicon"]
    config["gmm"]["position_dependent"] = False
    config |= {
        "features": {"type": "fbank", "deltas": 0},
        "train": {"epochs": 2, "optimizer": "adam"},
    }
    (project / "mine.yaml").write_text(json.dumps(config))
    project.configure(lexicon="absent.txt")
    text = read_table(project / "data/train/text")
    write_table(project / "data/train/text", text | {min(text): "please press one " * 40})
    output = project.run("--configfile", "mine.yaml").stdout
    assert re.search(r"Warning: \d of 140 utterances of 'train', .* have no alignment", output)
    assert project.result("gmm/test")["wer"] < 50
    assert project.result()["wer"] < 70
    assert len(re.findall(r"default: epoch \d/2 \| train loss", output)) == 2
    assert "rule train_chunk" not in output


def test_experiments_share_what_they_can(kaldi_project):
    project = kaldi_project
    model = (project / "results/default/model.safetensors").read_bytes()
    project.configure(
        experiments={"wide": {"decode": {"beam": 12}}, "same": {}, "other": {"seed": 5}}
    )
    pending = project.pending()
    assert (pending["train_chunk"], pending["make_chunk"], pending["features"]) == (6, 0, 0)
    project.run()
    assert (project / "results/wide/model.safetensors").read_bytes() == model
    assert (project / "results/other/model.safetensors").read_bytes() != model
    assert (project / "results/wer.txt").read_text().count("/test") == 3
    assert (project / "results/default/model.safetensors").read_bytes() == model
    assert not project.stale()


def test_a_searchs_experiments_share_the_cores(kaldi_project):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("there is one core")
    kaldi_project.configure(seed=1)
    assert "threads: 2" in kaldi_project.run("-n", "--cores", "2").stdout
    kaldi_project.configure(search={"seeds": [1, 2]})
    jobs = kaldi_project.run("-n", "--cores", "2").stdout.split("rule ")
    training = [job for job in jobs if job.startswith("train_chunk:")]
    assert len(training) == 12
    assert not any("threads: 2" in job for job in training)


def test_streams_sets_schedules_and_outputs(kaldi_project, kaldi):
    """Two feature and label streams, two dev sets, several validations and outputs, in one run."""
    project = kaldi_project
    (project / "data/test/text").unlink()
    (project / "fold.map").write_text("the\n")
    small = {"type": "mlp", "size": 64, "batch_norm": True, "dropout": 0.1}
    project.configure(
        datasets={"again": project.config["datasets"]["dev"]},
        use={"dev": ["dev", "again"]},
        streams={"plain": {"deltas": 0, "cmvn": "utterance"}},
        model={
            "context": {"features": [2, 2]},
            "networks": {
                "encoder": small,
                "frozen": small,
                "senones": {"type": "mlp", "size": "N_out_pdf", "activation": "softmax"},
                "phones": {"type": "mlp", "size": "N_out_phone", "activation": "softmax"},
            },
            "graph": [
                "a = compute(encoder, features)",
                "b = compute(frozen, plain)",
                "hidden = concatenate(a, b)",
                "posteriors = compute(senones, hidden)",
                "sounds = compute(phones, hidden)",
                "first = cost_nll(posteriors, pdf)",
                "second = cost_nll(sounds, phone)",
                "loss_final = sum(first, second)",
                "err_final = cost_err(posteriors, pdf)",
            ],
            "outputs": {
                "posteriors": {},
                "sounds": {"priors": None, "decode": False, "save": True},
            },
        },
        train={
            "epochs": 2,
            "validations": 2,
            "batch_size": "128*1|256*1",
            "lr": "0.08*1|0.02*1",
            "clip": 5,
            "networks": {
                "frozen": {"freeze": True},
                "phones": {"optimizer": "adamw", "lr": 0.001},
                "encoder": {"dropout": "0.2*1|0*1"},
            },
        },
        score={"unit": "character", "map": "fold.map"},
    )
    project.run()
    rows = epochs(project)
    assert [(r["epoch"], r["chunk"], r["lr_encoder"]) for r in rows] == [
        ("1", "1", "0.08"), ("1", "2", "0.08"), ("2", "1", "0.02"), ("2", "2", "0.02"),
    ]  # fmt: skip
    assert rows[0]["lr_phones"] == "0.001"
    assert rows[-1]["valid_again_error"] == rows[-1]["valid_dev_error"] < rows[0]["valid_dev_error"]
    lines = (project / "results/wer.txt").read_text().splitlines()
    assert [(line[:4], line.split()[-1]) for line in lines] == [
        ("%CER", "default/dev"),
        ("%CER", "default/again"),
    ]
    spoken = " ".join(read_table(project / "data/dev/text").values()).split()
    assert project.result("default/dev")["words"] == sum(len(w) for w in spoken if w != "the")
    assert len(read_table(project / "results/default/decode/test/hyp.txt")) == 16

    start = tensors.load(project / "results/work/default/checkpoints/start.safetensors")[0]
    end = tensors.load(project / "results/default/model.safetensors")[0]
    moved = {name.split(".")[1] for name in end if (end[name] != start[name]).any()}
    assert moved == {"encoder", "senones", "phones"}

    program = f"{kaldi.folders[0]}/feat-to-len"
    saved = project.command([program, "scp:results/default/forward/test/sounds.scp", "ark,t:a"])
    project.command([program, "scp:data/test/feats.scp", "ark,t:b"])
    assert read_table(project / "a") == read_table(project / "b"), saved.stdout
    assert re.match(
        r"ep=0 tr=\['train'\] loss=\d\.\d{3} err=0\.\d{3} valid=dev loss=\S+ err=\S+ valid=again "
        r"loss=\S+ err=\S+ lr_architecture1=0.08 .* time\(s\)=\d+\n",
        (project / "results/default/res.res").read_text(),
    )


def test_pretrained_weights_halving_and_early_stopping(kaldi_project):
    project = kaldi_project
    (project / "results/default/model.safetensors").rename(project / "earlier.safetensors")
    earlier = float(epochs(project)[0]["valid_dev_error"])
    still = {"epochs": 6, "lr": 1e-12, "patience": 2, "pretrained": "earlier.safetensors"}
    project.configure(train=still | {"networks": {"encoder": {"freeze": True}}})
    assert "stopped" in project.run().stdout
    rows = epochs(project)
    assert [float(row["lr_output"]) for row in rows] == [1e-12, 1e-12, 5e-13]
    assert float(rows[0]["valid_dev_error"]) < earlier
