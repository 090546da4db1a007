"""The liGRU's CUDA source, run by CPU threads as one block, against its loop over time."""

import shutil
from types import SimpleNamespace

import pytest
import torch

from cuda_on_cpu import CpuKernels
from werflow.common.screen import Screen
from werflow.models.activations import POINTWISE
from werflow.models.packing import Packing
from werflow.models.recurrent import ligru_kernel
from werflow.models.recurrent.ligru import LigruCell
from werflow.models.recurrent.recurrence import recur

SIZE, LENGTHS = 7, [2, 4, 1]  # an odd unit, and a second group of rows that is half empty


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
def test_states_and_gradients(monkeypatch, tmp_path):
    one_processor = SimpleNamespace(multi_processor_count=1)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: one_processor)
    monkeypatch.setattr(ligru_kernel, "Kernels", lambda text, _: CpuKernels(text, 128, tmp_path))
    torch.manual_seed(0)
    steps = Packing(LENGTHS, cpu := torch.device("cpu")).steps(2)
    x = torch.randn(sum(LENGTHS), 2 * SIZE, requires_grad=True)
    weight = torch.randn(2 * SIZE, SIZE, requires_grad=True)
    mask, d_out = torch.rand(2 * len(LENGTHS), SIZE).round(), torch.randn_like(x)
    fast = ligru_kernel.LigruKernel(SIZE, "relu", cpu).recur(steps, x, weight, mask)
    slow = recur(LigruCell, steps, x, weight, POINTWISE["relu"], mask)
    found = ([out, *torch.autograd.grad(out, [x, weight], d_out)] for out in (fast, slow))
    torch.testing.assert_close(*found, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("processors", "largest"), [(28, 560), (40, 800), (52, 1024), (132, 1024)])
def test_a_layer_that_the_gpu_cannot_hold_is_left_to_the_loop(
    monkeypatch, capfd, processors, largest
):
    """A T4 has 40 multiprocessors, and each holds one block."""
    grids, gpu = [], SimpleNamespace(multi_processor_count=processors)
    kernels = SimpleNamespace(launch=lambda _, grid, *__, **___: grids.append(grid))
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: gpu)
    monkeypatch.setattr(ligru_kernel, "Kernels", lambda *_: kernels)
    monkeypatch.setattr(ligru_kernel, "screen", Screen())
    build = ligru_kernel._built.__wrapped__
    assert build(largest, "relu", torch.device("cpu"))
    assert not build(largest + 1, "relu", torch.device("cpu"))
    assert max(blocks * groups for blocks, groups in grids) <= processors
    assert f"up to {largest} units" in capfd.readouterr().err
