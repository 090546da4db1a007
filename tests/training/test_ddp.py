"""Two processes that train one model: over gloo, and over NCCL where there are two GPUs."""

import json
import os
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest
import torch

from support import ROOT, TIMEOUT
from test_faults import running, wait_until
from toy_training import Toy
from werflow.common.errors import WerflowError
from werflow.training.launch import launch

SIDE_OUTPUT = {
    "networks": {"out": {"type": "mlp", "size": "N_out_pdf"}, "side": {"type": "mlp", "size": 2}},
    "graph": """
        posteriors = compute(out, features)
        unused = compute(side, features)
        loss_final = cost_nll(posteriors, pdf)
        err_final = cost_err(posteriors, pdf)
    """,
}
# With SGD, a weight's change is its gradient. Five sequences in twos leave one process idle.
CASES = [
    {"batch_size": 7, "label_smoothing": 0.1},
    {"batch_size": 7, "clip": 0.1},
    {"batch_size": 7, "model": SIDE_OUTPUT},
    {"preset": "ligru", "batch_size": 2},
    {"preset": "tdnnf", "batch_size": 3, "encoder": {"bottleneck": 2, "dilation": [1, 2]}},
    {"preset": "cnn", "batch_size": 7, "encoder": {"kernel": [3, 2], "pool": 1}},
]
CASES = [case | {"optimizer": "sgd", "lr": 0.05} for case in CASES]
TWO_GPUS = pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")


@pytest.fixture(autouse=True)
def _rank_on_path(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"), prepend=os.pathsep)


@pytest.mark.parametrize("kind", ["cpu", pytest.param("cuda", marks=TWO_GPUS)])
def test_two_ranks_get_one_process_s_gradients(tmp_path, kind):
    devices, reports = ["cpu"] * 2 if kind == "cpu" else ["cuda:0", "cuda:1"], []
    work = json.dumps({"cases": CASES, "out": str(tmp_path / "out")})
    launch("ddp_rank", work, devices, 1, tmp_path, lambda *said: reports.append(said))
    assert reports == [(1, 0.5)]
    for options, (sums, weights) in zip(CASES, torch.load(tmp_path / "out"), strict=True):
        alone = Toy(device=devices[0], **options)
        assert sums == pytest.approx(alone.train(), rel=1e-4)
        torch.testing.assert_close(weights, alone.model.state_dict(), atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize(
    ("fault", "said"), [("error", "no more memory"), ("kill", "it was killed")]
)
def test_a_rank_s_failure_is_the_job_s_and_ends_the_others(tmp_path, fault, said):
    work, before = json.dumps({"cases": CASES, "fault": fault}), psutil.Process().children()
    with pytest.raises(WerflowError, match=f"rank 1 of 2: {said}"):
        launch("ddp_rank", work, ["cpu"] * 2, 1, tmp_path, print)
    assert set(psutil.Process().children()) <= set(before)


def test_a_rank_that_cannot_start_is_not_waited_for(tmp_path):
    with pytest.raises(WerflowError, match="No module named absent"):
        launch("absent", "", ["cpu"] * 2, 1, tmp_path, print)


def test_a_rank_ends_when_its_job_is_gone(tmp_path):
    command = [sys.executable, "-m", "ddp_rank", tmp_path / "work", "cpu", "cpu"]
    rank = {"RANK": "1", "LOCAL_RANK": "1", "WORLD_SIZE": "2"}
    environment = os.environ | rank | {"WERFLOW_RENDEZVOUS": str(tmp_path / "rendezvous")}
    done = subprocess.run(
        command, input=b"", env=environment, capture_output=True, timeout=TIMEOUT, check=False
    )
    assert (done.returncode, done.stdout, done.stderr) == (1, b"", b"")


def has_ranks(run):
    with suppress(psutil.Error):
        family = psutil.Process(run.pid).children(recursive=True)
        return any("werflow.training.chunk" in process.cmdline() for process in family)


def test_in_the_workflow_a_kill_leaves_no_process_and_changes_no_bit(kaldi_project):
    project, model = kaldi_project, "results/default/model.safetensors"
    network = {"networks": {"encoder": {"layers": 1, "size": 16}}}
    project.configure(device="cpu", model=network, train={"devices": 2, "batch_size": 4096})
    project.configure(datasets={"train": {"chunks": 1}}, train={"epochs": 2})
    project.run(target=model)
    undisturbed = (project / model).read_bytes()
    project.discard("checkpoints/best.safetensors", "checkpoints/epoch2.chunk1.safetensors")
    (project / model).unlink()
    with running(project, "train_chunk*epoch=2*") as run:
        wait_until(lambda: has_ranks(run) or run.poll() is not None)
        run.kill()
    assert not (project / model).exists()
    assert project.stale()["train_chunk"] == 1
    project.run(target=model)
    assert (project / model).read_bytes() == undisturbed
