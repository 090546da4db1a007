"""The liGRU's loop over time on a GPU: one launch for a layer, in place of four for each step."""

import functools
import math
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from werflow.common.screen import screen
from werflow.models.nvrtc import Kernels
from werflow.models.packing import Steps

ROWS, UNITS = 4, 2  # as in ligru.cu
USUAL_GROUPS = 4  # of ROWS sequences: 8 utterances in both directions
WARPS = range(4, 11)  # more would leave a thread too few registers for its weights
LARGEST = 1024
ACTIVATIONS = {
    "relu": ("x < 0 ? 0 : x", "y > 0 ? 1.f : 0.f"),
    "tanh": ("tanhf(x)", "1 - y * y"),
}


def source(size: int, warps: int, activation: str) -> str:
    activate, slope = ACTIVATIONS[activation]
    macros = f"SIZE {size}", f"WARPS {warps}", f"ACTIVATE(x) ({activate})", f"SLOPE(y) ({slope})"
    text = Path(__file__).with_name("ligru.cu").read_text()
    return "".join(f"#define {macro}\n" for macro in macros) + text


class LigruKernel:
    """The compiled CUDA kernels for one layer size and activation."""

    def __init__(self, size: int, activation: str, device: torch.device) -> None:
        processors = torch.cuda.get_device_properties(device).multi_processor_count
        # A block takes a multiprocessor's registers, and all of a group's blocks run at once.
        if size > (largest := min(processors * WARPS[-1] * UNITS, LARGEST)):
            raise RuntimeError(f"this GPU holds layers of up to {largest} units, and not {size}")
        wanted = math.ceil(size / UNITS / max(processors // USUAL_GROUPS, 1))
        self._warps = min(max(wanted, WARPS[0]), WARPS[-1])
        self._blocks = math.ceil(size / UNITS / self._warps)
        self._most_groups = max(processors // self._blocks, 1)
        self._kernels = Kernels(source(size, self._warps, activation), device)
        # With no sequences: this fails now if the GPU cannot hold all the blocks at once.
        starts = torch.zeros(2, dtype=torch.int64, device=device)
        weight = torch.zeros(2 * size, size, device=device)  # which is read even so
        for name, pointers in (("forward", 4), ("backward", 6)):
            self._launch(name, self._most_groups, *[weight] * pointers, starts, 0)

    def _launch(self, name: str, groups: int, *arguments: Tensor | int) -> None:
        grid = self._blocks, min(groups, self._most_groups)
        self._kernels.launch(name, grid, 32 * self._warps, *arguments, together=True)

    def run(self, name: str, steps: Steps, *tensors: Tensor) -> None:
        groups = math.ceil(steps.sizes[0] / ROWS)
        self._launch(name, groups, *tensors, steps.starts, len(steps.sizes))

    def recur(
        self, steps: Steps, projections: Tensor, weight: Tensor, mask: Tensor | None
    ) -> Tensor:
        """As `recurrence.recur`."""
        mask = weight.new_ones(steps.sizes[0], weight.shape[1]) if mask is None else mask
        return _KernelRecurrence.apply(
            projections.to(weight.dtype), weight.contiguous(), mask.contiguous(), steps, self
        )


def _unwritten(like: Tensor, *shape: int) -> Tensor:
    return torch.full(shape, -1, dtype=torch.int32, device=like.device).view(torch.float32)


class _KernelRecurrence(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, projections: Tensor, weight: Tensor, mask: Tensor, steps: Steps, kernel: Any
    ) -> Tensor:
        gates, first = projections.index_select(0, steps.frame), steps.sizes[0]
        states = _unwritten(gates, first + len(gates), weight.shape[1])
        states[:first].zero_()
        kernel.run("forward", steps, gates, states[first:], weight, mask)
        ctx.save_for_backward(gates, states, weight, mask)
        ctx.steps, ctx.kernel = steps, kernel
        return steps.to_frames(states[first:])

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_frames: Tensor) -> tuple[Tensor | None, ...]:
        (gates, states, weight, mask), steps = ctx.saved_tensors, ctx.steps
        d_states = d_frames.reshape(-1, weight.shape[1]).index_select(0, steps.source)
        before, d_gates = states.index_select(0, steps.before), _unwritten(gates, *gates.shape)
        ctx.kernel.run("backward", steps, d_gates, d_states, gates, before, weight, mask)
        return steps.sum_directions(d_gates), d_gates.T @ before, None, None, None


@functools.cache
def _built(size: int, activation: str, device: torch.device) -> LigruKernel | None:
    try:
        return LigruKernel(size, activation, device)
    except (ImportError, RuntimeError) as error:
        screen.say_once(f"The liGRU's kernel cannot run here ({error}), so a slower loop does.")
        return None


def kernel_for(weight: Tensor, activation: str) -> LigruKernel | None:
    """The kernel for a layer with this recurrent weight, if there is one."""
    if weight.is_cuda and weight.dtype == torch.float32 and activation in ACTIVATIONS:
        return _built(weight.shape[1], activation, weight.device)
    return None
