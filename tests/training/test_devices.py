"""Which GPU a job gets, with stand-ins for the GPUs; and what only a real one can show."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from types import SimpleNamespace

import pytest
import torch

from toy_training import Toy
from werflow.errors import WerflowError
from werflow.training import device
from werflow.training.gpus import claim

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
HOLDER = """
import sys
from werflow.training.gpus import claim
with claim(["a", "b"], 1) as taken:
    print(*taken, flush=True)
    sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def _own_locks(monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", None)
    monkeypatch.setattr(device, "_last", [])


@pytest.fixture
def visible(monkeypatch):
    """The UUIDs that CUDA_VISIBLE_DEVICES leaves to this process."""
    uuids = ["a", "b", "c"]
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", uuids.__len__)
    monkeypatch.setattr(
        torch.cuda, "get_device_properties", lambda n: SimpleNamespace(uuid=uuids[n])
    )
    return uuids


def claimed(names, count):
    with claim(names, count) as taken:
        return taken


def test_a_job_waits_holding_nothing_and_a_killed_one_frees_its_gpu():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        ThreadPoolExecutor() as pool,
        subprocess.Popen([sys.executable, "-c", HOLDER], **pipes) as holder,
    ):
        assert holder.stdout.readline() == b"a\n"
        assert claimed(["a", "b"], 1) == ["b"]
        both = pool.submit(claimed, ["a", "b"], 2)
        assert not wait([both], 0.2).done
        assert pool.submit(claimed, ["b"], 1).result(60) == ["b"]
        holder.kill()
        assert both.result(60) == ["a", "b"]


def test_gpus_are_told_apart_by_uuid_and_not_by_index(visible):
    visible[:] = ["c", "a"]
    with claim(["a", "b", "c"], 1), claim(["b"], 1), device.reserved("auto") as names:
        assert names == ["cuda:0"]
    with claim(["c"], 1), device.reserved("auto") as names:
        assert names == ["cuda:1"]


def test_a_resident_process_keeps_to_its_gpu_and_frees_it_between_jobs(visible):
    with claim(["a"], 1), device.reserved("cuda") as first, device.reserved("cuda") as nested:
        assert first == nested == ["cuda:1"]
    assert claimed(visible, 3) == visible
    with device.reserved("cuda", 2) as names:
        assert names == ["cuda:1", "cuda:0"]


def test_more_devices_than_gpus_is_refused(visible):
    with (
        pytest.raises(WerflowError, match="devices is 4, but this job sees 3"),
        device.reserved("auto", 4),
    ):
        pass


def test_running_out_of_memory_gives_advice():
    with pytest.raises(WerflowError, match=r"Lower train\.batch_size"), device.computing("cpu", 1):
        raise torch.OutOfMemoryError


@pytest.mark.parametrize("preset", ["mlp", "ligru"])
@pytest.mark.parametrize("where", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_bf16_is_near_fp32_but_not_it(where, preset):
    full, half = (Toy(preset, device=where, precision=each) for each in ("fp32", "bf16"))
    loss, near = full.train()[0], half.train()[0]
    assert near != loss
    assert near == pytest.approx(loss, rel=0.03)
    assert {weight.dtype for weight in half.model.parameters()} == {torch.float32}


@needs_gpu
def test_only_tf32_rounds_products():
    errors = {}
    for precision in ("tf32", "fp32"):
        with device.computing("cuda", 1, precision) as gpu:
            x = torch.randn(256, 256, device=gpu)
            errors[precision] = (x @ x - x.double() @ x.double()).abs().max().item()
    assert errors["fp32"] < 1e-3
    assert (errors["tf32"] > 1e-3) == (torch.cuda.get_device_capability() >= (8, 0))


@needs_gpu
@pytest.mark.parametrize("options", [{}, {"optimizer": "adamw", "clip": 1}, {"precision": "bf16"}])
def test_cuda_graphs_train_as_single_launches_do(options):
    toys = [Toy(device="cuda", batch_size=3, cuda_graphs=on, **options) for on in (True, False)]
    assert toys[0].train() == pytest.approx(toys[1].train(), rel=1e-4)
    torch.testing.assert_close(*(toy.model.state_dict() for toy in toys), atol=1e-4, rtol=1e-3)


def test_cuda_graphs_are_for_one_device_and_frame_models():
    assert not Toy("ligru", cuda_graphs=True).epoch.cuda_graphs
    with pytest.raises(WerflowError, match="cuda_graphs is for one device"):
        Toy(cuda_graphs=True, devices=2)
