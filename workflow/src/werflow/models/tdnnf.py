"""Factorised time-delay network (Povey et al., 2018)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from werflow.config.networks import TdnnfOptions
from werflow.models.layers import BatchNorm, Layers, Linear, keep_mask
from werflow.models.network import Network
from werflow.models.packing import Packing, packing_of


class SemiOrthogonal(Linear):
    """A linear layer that moves its weights towards semi-orthogonality at each training step."""

    def __init__(self, in_dim: int, out_dim: int) -> None:
        super().__init__(in_dim, out_dim, bias=False, start=nn.init.orthogonal_)

    def each_tap(self, x: Tensor, taps: int) -> Sequence[Tensor]:
        """The product of `x` with each of the weights' `taps` blocks, one for each
        spliced frame.
        """
        if self.training and self.weight.requires_grad and torch.is_grad_enabled():
            self._constrain()
        # Always a copy, since a graph that uses this network twice changes the weights in between.
        return functional.linear(x, torch.cat(self.weight.chunk(taps, 1))).chunk(taps, 1)

    @torch.no_grad()
    def _constrain(self) -> None:
        wide = self.weight if self.out_features <= self.in_features else self.weight.T
        gram = torch.mm(wide, wide.T, out=wide.new_empty(0))  # with `out`, autocast stays away
        trace = gram.diagonal().sum()
        scale = gram.square().sum() / trace
        # The full step of 0.5 converges fastest, but only from nearby: `spread` is 1 at the goal.
        spread = scale * len(gram) / trace
        step = torch.where(spread > 1.1, 0.125, torch.where(spread > 1.02, 0.25, 0.5))
        wide.add_(step * wide.clone().addmm_(gram / scale, wide, alpha=-1))


class TdnnfLayer(nn.Module):
    """A TDNN-F layer: a bottleneck over this and an earlier frame, then a widening with a later."""

    def __init__(self, in_dim: int, size: int, bottleneck: int, dilation: int) -> None:
        super().__init__()
        self.dilation = dilation
        taps = 2 if dilation else 1
        self.narrow = SemiOrthogonal(taps * in_dim, bottleneck)
        self.widen = Linear(taps * bottleneck, size)
        self.norm = BatchNorm(size)

    def forward(self, x: Tensor, packing: Packing, rate: float) -> Tensor:
        if self.dilation:
            # Shifting commutes with the product, and is cheaper on its narrow side.
            now, earlier = self.narrow.each_tap(x, 2)
            x = now + packing.shift(earlier, -self.dilation)
            x = torch.cat([x, packing.shift(x, self.dilation)], dim=1)
        else:
            (x,) = self.narrow.each_tap(x, 1)
        x = self.norm(self.widen(x).relu_(), packing.real_frames, gain=1 / (1 - rate))
        return x.mul_(keep_mask(x, x.shape, rate)) if rate else x


class Tdnnf(Network):
    takes_padding = True

    def __init__(self, options: TdnnfOptions, in_dim: int) -> None:
        super().__init__(options.each("dropout"))
        self.bypass = options.bypass
        sizes = options.each("size")
        self.entry = Layers(Linear(in_dim, sizes[0]), nn.ReLU(inplace=True), BatchNorm(sizes[0]))
        shapes = [
            sizes[:1] + sizes[:-1],
            sizes,
            options.each("bottleneck"),
            options.each("dilation"),
        ]
        self.layers = nn.ModuleList(map(TdnnfLayer, *shapes))
        self.out_dim = sizes[-1]

    def forward(self, x: Tensor, lengths: Sequence[int]) -> Tensor:
        packing = packing_of(lengths, x.device)
        x = self.entry(x, packing.real_frames)
        for layer, rate in zip(self.layers, self.dropout, strict=True):
            out = layer(x, packing, rate if self.training else 0)
            x = out.add_(x, alpha=self.bypass) if out.shape == x.shape else out
        return x
