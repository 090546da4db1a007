"""Which GPU a job gets, with stand-ins for the GPUs; and what only a real one can show."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from types import SimpleNamespace

import pytest
import torch

from toy_training import Toy
from werflow.common.errors import WerflowError
from werflow.common.screen import Screen
from werflow.config.epoch import Epoch
from werflow.config.load import resolve
from werflow.config.presets.speech import TrainingSpeech
from werflow.models import precision
from werflow.models.activations import POINTWISE
from werflow.models.packing import Packing
from werflow.models.recurrent.ligru import LigruCell
from werflow.models.recurrent.ligru_kernel import kernel_for
from werflow.models.recurrent.recurrence import recur
from werflow.training import device, graphs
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
    monkeypatch.setattr(torch.cuda, "get_arch_list", list)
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


CUDA_13 = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120", "compute_120"]


@pytest.fixture
def capabilities(monkeypatch, visible):
    """Those of the three visible GPUs, under the build of torch that PyPI has."""
    listed = [(7, 0)] * 3
    monkeypatch.setattr(device, "screen", Screen())
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: CUDA_13)
    monkeypatch.setattr(torch.cuda, "get_device_capability", listed.__getitem__)
    return listed


@pytest.mark.parametrize("old", [(6, 0), (6, 1), (7, 0)])
def test_a_gpu_that_torch_has_no_kernels_for_is_left_alone(capabilities, capfd, old):
    capabilities[:] = [old] * 3
    said = "no kernels for compute capability {}.{}".format(*old)
    with device.reserved("auto") as names:
        assert names == ["cpu"]
    assert said in capfd.readouterr().err
    with pytest.raises(WerflowError, match=said), device.reserved("cuda"):
        pass


@pytest.mark.parametrize("new", [(7, 5), (8, 9), (10, 3), (13, 0)])
def test_a_gpu_with_kernels_is_taken_from_among_those_without(capabilities, new):
    capabilities[1] = new
    with device.reserved("auto") as names:
        assert names == ["cuda:1"]


@pytest.mark.parametrize(("capability", "bf16"), [((7, 5), False), ((8, 0), True)])
def test_bf16_is_not_emulated_on_a_gpu(monkeypatch, capfd, capability, bf16):
    monkeypatch.setattr(precision, "screen", Screen())
    monkeypatch.setattr(precision, "has_fast_bf16", precision.has_fast_bf16.__wrapped__)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    for asked in ("auto", "bf16", "bf16"):
        assert precision.uses_bf16(asked, torch.device("cuda")) == bf16
    assert capfd.readouterr().err.count("products are in fp32") == (not bf16)


def test_more_devices_than_gpus_is_refused(visible):
    with (
        pytest.raises(WerflowError, match="needs 4 GPUs here, but this job sees 3"),
        device.reserved("auto", 4),
    ):
        pass


@pytest.mark.parametrize(
    ("preset", "size", "advice"),
    [("mlp", 8, "batch_size: 4,"), ("ligru", 3, "batch_size: 1,"), ("ligru", 1, "max_length: 6,")],
)
def test_running_out_of_memory_names_the_size_to_try(preset, size, advice):
    def exhausted(*_):
        raise torch.OutOfMemoryError

    toy = Toy(preset, batch_size=size)
    toy.model.register_forward_pre_hook(exhausted)
    with pytest.raises(WerflowError, match=f"out of memory.*Try train.{advice}"):
        toy.train()


@pytest.mark.parametrize(
    ("cuda", "said"), [("13.0", "cannot start CUDA 13.0 on driver 535.104"), (None, "without CUDA")]
)
def test_a_gpu_that_torch_cannot_use_is_not_passed_over_in_silence(monkeypatch, capfd, cuda, said):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(device, "screen", Screen())
    monkeypatch.setattr(device, "gpu_driver", lambda: "535.104")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", cuda)
    for _ in range(2):
        with device.reserved("auto") as names:
            assert names == ["cpu"]
    assert capfd.readouterr().err.count(said) == 1
    with pytest.raises(WerflowError, match=said), device.reserved("cuda"):
        pass


def test_cudnn_layers_run_outside_autocast():
    """Torch's CPU build keeps the flag for CUDA too, though nothing reads it."""
    toy, seen = Toy("lstm_cudnn"), []
    layer = toy.model.networks["encoder"].forwards[0]
    layer.register_forward_pre_hook(lambda *_: seen.append(torch.is_autocast_enabled("cuda")))
    torch.set_autocast_enabled("cuda", True)
    try:
        toy.train()
    finally:
        torch.set_autocast_enabled("cuda", False)
    assert seen == [False]


def test_attention_is_not_cudnn_s():
    toy, seen = Toy("conformer"), []

    class Watching(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            if func is torch.nn.functional.scaled_dot_product_attention:
                seen.append(torch.backends.cuda.cudnn_sdp_enabled())
            return func(*args, **kwargs or {})

    with Watching():
        toy.train()
    assert seen == [False, False]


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
    for products in ("tf32", "fp32"):
        with device.computing("cuda", 1, products) as gpu:
            x = torch.randn(256, 256, device=gpu)
            errors[products] = (x @ x - x.double() @ x.double()).abs().max().item()
    assert errors["fp32"] < 1e-3
    assert (errors["tf32"] > 1e-3) == (torch.cuda.get_device_capability() >= (8, 0))


@needs_gpu
@pytest.mark.parametrize(
    "options", [{}, {"optimizer": "adamw", "clip": 1}, {"precision": "bf16"}, {"optimizer": "muon"}]
)
def test_cuda_graphs_train_as_single_launches_do(options):
    toys = [Toy(device="cuda", batch_size=3, cuda_graphs=on, **options) for on in (True, False)]
    assert toys[0].train() == pytest.approx(toys[1].train(), rel=1e-4)
    torch.testing.assert_close(*(toy.model.state_dict() for toy in toys), atol=1e-4, rtol=1e-3)


@needs_gpu
def test_a_failed_capture_is_said_once_and_training_goes_on(monkeypatch, capfd):
    monkeypatch.setattr(graphs, "screen", Screen())
    toys = [Toy(device="cuda", batch_size=3, cuda_graphs=on) for on in (True, True, False)]
    for toy in toys:
        toy.model.register_forward_pre_hook(lambda _, given: print(given[0]["pdf"].sum().item()))
    assert toys[0].train() == toys[1].train() == pytest.approx(toys[2].train(), rel=1e-4)
    assert capfd.readouterr().err.count("without CUDA graphs") == 1


@needs_gpu
def test_training_goes_on_after_a_capture_that_cuda_itself_refuses():
    toy = Toy(encoder={"dropout": 0.5}, device="cuda", batch_size=3, cuda_graphs=True)
    toy.model.register_forward_pre_hook(lambda *_: torch.cuda.synchronize())
    assert toy.train()[0] > 0
    assert (
        Toy(encoder={"dropout": 0.5}, device="cuda", batch_size=3, cuda_graphs=True).train()[0] > 0
    )


@needs_gpu
@pytest.mark.parametrize(("size", "batch"), [(7, 1), (550, 8), (1024, 21)])
@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_the_ligru_s_kernel_is_its_loop(size, batch, activation):
    torch.manual_seed(0)
    lengths = torch.randint(1, 40, [batch]).tolist()
    with device.computing("cuda", 1) as gpu:
        steps = Packing(lengths, gpu).steps(2)
        x = torch.randn(sum(lengths), 2 * size, device=gpu, requires_grad=True)
        weight = torch.randn(2 * size, size, device=gpu).div_(2 * size**0.5).requires_grad_()
        mask = torch.rand(2 * batch, size, device=gpu).round()
        fast = kernel_for(weight, activation).recur(steps, x, weight, mask)
        slow = recur(LigruCell, steps, x, weight, POINTWISE[activation], mask)
        d_out = torch.randn_like(slow)
        results = ([out, *torch.autograd.grad(out, [x, weight], d_out)] for out in (fast, slow))
        for ours, theirs in zip(*results, strict=True):
            assert (ours - theirs).norm() < 1e-5 * theirs.norm()


OWN_CLASS = {"type": "custom", "library": "mine.py", "class": "Mine"}


@pytest.mark.parametrize(
    ("train", "network", "replayed"),
    [
        ({}, {}, True),
        ({"cuda_graphs": False}, {}, False),
        ({"devices": 2}, {}, False),
        ({"accumulate": 2}, {}, False),
        ({}, OWN_CLASS, False),
        ({"cuda_graphs": True}, OWN_CLASS, True),
    ],
)
def test_cuda_graphs_are_on_wherever_they_are_safe(train, network, replayed):
    model = {"preset": "mlp", "networks": {"encoder": network}}
    given = {"datasets": {"train": "a", "dev": "b"}, "model": model, "train": train}
    assert Epoch.of(resolve(given).sized("default", TrainingSpeech()), 1, 1).cuda_graphs == replayed


def test_cuda_graphs_are_for_one_device():
    with pytest.raises(WerflowError, match="cuda_graphs is for one device"):
        Toy(cuda_graphs=True, devices=2)
