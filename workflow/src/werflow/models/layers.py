"""Layers that several networks use."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from werflow.config.networks import NormedOptions
from werflow.models.network import Deferred

BATCH_NORM_MOMENTUM = 0.05
BATCH_NORM_EPS = 1e-5

_BITS = np.random.SFC64()  # reseeded from torch's generator for every use


class Linear(Deferred, nn.Linear):
    """A linear layer whose weights `start` initialises, with a zero bias; else as torch's."""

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
        self.pool: Callable[[Tensor], Tensor] | None = None
        """Where a batch is shared among processes: the differentiable sum over them."""

    def forward(self, x: Tensor, real: Tensor | None = None, gain: float = 1) -> Tensor:
        """`real` (N, 1) is false on padding, which the statistics leave out.

        `gain` multiplies the output, at the cost of a row rather than of a batch.
        """
        weight, bias = (term if gain == 1 else term * gain for term in (self.weight, self.bias))
        if self.training and (self.pool or real is not None):
            rows = x.to(weight.dtype).movedim(1, -1)
            mean, variance = self._measure(rows.flatten(0, -2), real)
            scale = weight * (variance + BATCH_NORM_EPS).rsqrt()
            return torch.addcmul(bias, rows - mean, scale).movedim(-1, 1).to(x.dtype)
        mean, variance = self.running_mean, self.running_var
        measure = self.training and x.numel() > x.shape[1]
        return functional.batch_norm(
            x, mean, variance, weight, bias, measure, BATCH_NORM_MOMENTUM, BATCH_NORM_EPS
        )

    def _measure(self, rows: Tensor, real: Tensor | None) -> tuple[Tensor, Tensor]:
        """The mean and variance of all processes' real rows, which the running ones then follow."""
        count, mean, variance = _moments(rows, real)
        if self.pool:
            # In double precision, since the variance is about to be a difference of squares.
            moments = [torch.ones_like(mean), mean, variance + mean.double().square()]
            count, total, squares = self.pool(torch.stack(moments) * count)
            mean, variance = total / count, squares / count - (total / count).square()
        several = count > 1
        mean = mean.where(several, self.running_mean).to(rows.dtype)
        with torch.no_grad():
            unbiased = (variance * (count / (count - 1))).where(several, self.running_var)
        variance = variance.where(several, self.running_var).to(rows.dtype)
        self.running_mean.lerp_(mean.detach(), BATCH_NORM_MOMENTUM)
        self.running_var.lerp_(unbiased.to(rows.dtype), BATCH_NORM_MOMENTUM)
        return mean, variance


def _moments(rows: Tensor, real: Tensor | None) -> tuple[Tensor, Tensor, Tensor]:
    """The count, mean and variance."""
    if real is None:
        variance, mean = torch.var_mean(rows, 0, correction=0)
        return rows.new_full((), len(rows)), mean, variance
    count = real.sum(dtype=rows.dtype)
    shares = real / count
    mean = (rows * shares).sum(0)
    return count, mean, ((rows - mean).square() * shares).sum(0)


class Layers(nn.Sequential):
    """Layers in a row, whose batch norms are told which frames are real."""

    def forward(self, input: Tensor, real: Tensor | None = None) -> Tensor:
        for layer in self:
            input = layer(input, real) if isinstance(layer, BatchNorm) else layer(input)
        return input


def norms(size: int, layer_norm: bool, batch_norm: bool) -> list[nn.Module]:
    chosen: list[nn.Module] = [nn.LayerNorm(size)] if layer_norm else []
    return [*chosen, BatchNorm(size)] if batch_norm else chosen


def input_norms(options: NormedOptions, size: int) -> Layers:
    return Layers(*norms(size, options.input_layer_norm, options.input_batch_norm))


def dropout(x: Tensor, rate: float, training: bool) -> Tensor:
    if not training or rate == 0:
        return x
    return x * dropout_mask(x, x.shape, rate)


def dropout_mask(like: Tensor, shape: tuple[int, ...], rate: float) -> Tensor:
    """A dropout mask: zero with probability `rate`, and scaled to a mean of 1."""
    return keep_mask(like, shape, rate).mul_(1 / (1 - rate))


def keep_mask(like: Tensor, shape: tuple[int, ...], rate: float) -> Tensor:
    """A mask that is zero with probability `rate`, and else 1.

    Drawing numbers is most of dropout's cost on a CPU. So each 64-bit draw decides four values,
    and they come from a generator that is twice as fast as torch's.
    """
    if not like.is_cpu:
        return like.new_empty(shape).bernoulli_(1 - rate)
    seed = {"state": torch.empty(4, dtype=torch.int64).random_().numpy().view(np.uint64)}
    _BITS.state = {"bit_generator": "SFC64", "state": seed, "has_uint32": 0, "uinteger": 0}  # type: ignore[typeddict-item]
    count = math.prod(shape)
    kept = _BITS.random_raw((count + 3) // 4).view(np.uint16)[:count] >= int(rate * 2**16)
    return torch.from_numpy(kept.view(np.uint8).reshape(shape)).to(like.dtype)
