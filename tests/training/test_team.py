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
from team_helper import perform
from test_faults import CHECKPOINTS, running, wait_until
from toy_training import Toy
from werflow.errors import WerflowError
from werflow.training.device import computing
from werflow.training.team import lead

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
def _helper_on_path(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"), prepend=os.pathsep)


@pytest.mark.parametrize("kind", ["cpu", pytest.param("cuda", marks=TWO_GPUS)])
def test_two_processes_get_one_process_s_gradients(tmp_path, kind):
    work, devices = {"cases": CASES}, ["cpu"] * 2 if kind == "cpu" else ["cuda:0", "cuda:1"]
    with lead("team_helper", work, devices, tmp_path) as team, computing(devices[0], 1):
        shared = perform(work, devices[0], team)
    for options, (sums, weights) in zip(CASES, shared, strict=True):
        alone = Toy(device=devices[0], **options)
        assert sums == pytest.approx(alone.train(), rel=1e-4)
        torch.testing.assert_close(weights, alone.model.state_dict(), atol=1e-4, rtol=1e-3)


def test_a_helper_s_failure_is_the_job_s(tmp_path):
    with (
        pytest.raises(WerflowError, match="training process 2 of 2: no more memory"),
        lead("team_helper", {"cases": [], "then_fail": True}, ["cpu"] * 2, tmp_path) as team,
    ):
        team.total(torch.ones(1))


def test_a_helper_that_cannot_start_is_not_waited_for(tmp_path):
    with (
        pytest.raises(WerflowError, match="No module named absent"),
        lead("absent", {}, ["cpu"] * 2, tmp_path),
    ):
        pass


def test_a_helper_ends_when_its_leader_is_gone(tmp_path):
    order = {"store": str(tmp_path / "store"), "rank": 1, "devices": ["cpu"] * 2, "work": {}}
    (tmp_path / "order").write_text(json.dumps(order))
    command = [sys.executable, "-m", "team_helper", tmp_path / "order"]
    done = subprocess.run(command, input=b"", capture_output=True, timeout=TIMEOUT, check=False)
    assert (done.returncode, done.stderr) == (1, b"")


def has_helper(run):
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
    for path in (
        model,
        f"{CHECKPOINTS}/best.safetensors",
        f"{CHECKPOINTS}/epoch2.chunk1.safetensors",
    ):
        (project / path).unlink()
    with running(project, "train_chunk*epoch=2*") as run:
        wait_until(lambda: has_helper(run) or run.poll() is not None)
        run.kill()
    assert not (project / model).exists()
    assert project.stale()["train_chunk"] == 1
    project.run(target=model)
    assert (project / model).read_bytes() == undisturbed
