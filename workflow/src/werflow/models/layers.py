"""Layers that several networks use."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from werflow.config.networks import NormedOptions
from werflow.models.network import Deferred

BATCH_NORM_MOMENTUM = 0.05


class Linear(Deferred, nn.Linear):
    """With `start`, the weights start as it sets them and the bias at zero; else as torch's do."""

    def __init__(
        self,
        in_dim: int,
        out_dim: int,
        bias: bool = True,
        start: Callable[[Tensor], object] | None = None,
    ) -> None:
        super().__init__(in_dim, out_dim, bias)
        self.start = start

    def initialise(self) -> None:
        if self.start is None:
            super().initialise()
            return
        self.start(self.weight)
        if self.bias is not None:
            self.bias.zero_()


class Conv1d(Deferred, nn.Conv1d):
    pass


class BatchNorm(nn.Module):
    """Batch norm over axis 1. A lone frame has no variance, so it gets the running statistics."""

    running_mean: Tensor
    running_var: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(size))
        self.bias = nn.Parameter(torch.zeros(size))
        self.register_buffer("running_mean", torch.zeros(size))
        self.register_buffer("running_var", torch.ones(size))

    def forward(self, x: Tensor) -> Tensor:
        measure = self.training and x.numel() > x.shape[1]
        return functional.batch_norm(
            x,
            self.running_mean,
            self.running_var,
            self.weight,
            self.bias,
            measure,
            BATCH_NORM_MOMENTUM,
        )


def norms(size: int, layer_norm: bool, batch_norm: bool) -> list[nn.Module]:
    chosen: list[nn.Module] = [nn.LayerNorm(size)] if layer_norm else []
    return [*chosen, BatchNorm(size)] if batch_norm else chosen


def input_norms(options: NormedOptions, size: int) -> nn.Sequential:
    return nn.Sequential(*norms(size, options.input_layer_norm, options.input_batch_norm))


def dropout(x: Tensor, rate: float, training: bool) -> Tensor:
    if not training or rate == 0:
        return x
    return x * dropout_mask(x, x.shape, rate)


def dropout_mask(like: Tensor, shape: tuple[int, ...], rate: float) -> Tensor:
    """Zero with probability `rate`, and a mean of 1.

    Drawing numbers is most of dropout's cost on a CPU, so each 64-bit draw decides four values.
    """
    count = math.prod(shape)
    draws = like.new_empty((count + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
    kept = draws.view(torch.int16)[:count].ge_(int(rate * 2**16) - 2**15)
    return kept.view(shape).to(like.dtype).mul_(1 / (1 - rate))
