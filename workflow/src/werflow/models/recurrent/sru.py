"""Simple recurrent units (Lei et al., 2018).

f = sigmoid(Wf x + vf m + bf);  r = sigmoid(Wr x + vr m + br)
m' = f m + (1 - f) Wc x;  h' = r act(m') + (1 - r) x
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from werflow.config.networks import SruOptions
from werflow.models.activations import POINTWISE, activate
from werflow.models.layers import dropout_mask
from werflow.models.network import Deferred, Network
from werflow.models.packing import Packing, Steps, packing_of
from werflow.models.recurrent.ligru import blend_slopes
from werflow.models.recurrent.recurrence import Cell, recur


class SruCell(Cell):
    """The recurrence of an SRU's memory. Its weight is the vector vf."""

    n_gates = 2

    def prepare(self) -> None:
        self.forget = self.gates[:, : self.size]
        self.forget_at = self.steps.split(self.forget)

    def step(self, t: int, before: Tensor, out: Tensor) -> None:
        forget = self.forget_at[t].addcmul_(before, self.weight).sigmoid_()
        torch.lerp(self.candidate_at[t], before, forget, out=out)

    def prepare_back(self, before: Tensor, d_gates: Tensor) -> None:
        blend_slopes(self, self.forget, before, d_gates)
        self.carry_at = self.steps.split(self.forget.addcmul(d_gates[:, : self.size], self.weight))
        self.d_pair_at = self.steps.split_gates(d_gates, 2)

    def step_back(self, t: int, d_out: Tensor, d_before: Tensor) -> None:
        self.d_pair_at[t].mul_(d_out)
        d_before.addcmul_(d_out, self.carry_at[t])

    def weight_gradient(self, before: Tensor, d_gates: Tensor) -> Tensor:
        return (d_gates[:, : self.size] * before).sum(0)


class SruLayer(Deferred):
    """One SRU layer. Both directions run as one, with the second's frames reversed.

    `weight` holds Wf, Wc, Wr and, where the input is not as wide as the output, the highway's map.
    """

    def __init__(self, options: SruOptions, index: int, in_dim: int) -> None:
        super().__init__()
        self.options, self.activation = options, options.each("activation")[index]
        self.out_dim = width = options.each("size")[index] * (2 if options.bidirectional else 1)
        self.norm = nn.LayerNorm(in_dim) if options.each("layer_norm")[index] else None
        self.small_start = self.norm is not None or (options.input_normalized and index == 0)
        self.maps_highway = options.skip and in_dim != width
        rank = options.projection if 0 < options.projection < min(in_dim, width) else 0
        self.bottleneck = nn.Parameter(torch.empty(rank, in_dim)) if rank else None
        self.weight = nn.Parameter(torch.empty(3 + self.maps_highway, width, rank or in_dim))
        self.gain = (
            nn.Parameter(torch.empty(*self.weight.shape[:2], 1)) if options.weight_norm else None
        )
        self.peephole = nn.Parameter(torch.empty(2, width))
        self.bias = nn.Parameter(torch.empty(2, width))
        rescale = options.rescale and options.skip
        self.highway_scale = math.sqrt(1 + 2 * math.exp(options.highway_bias)) if rescale else 1.0

    def initialise(self) -> None:
        for matrix in (self.bottleneck, self.weight):
            if matrix is not None:
                bound = math.sqrt(3 / matrix.shape[-1])
                matrix.uniform_(-bound, bound)
        # A gate sums two terms, each of which gets half of its unit variance.
        self.peephole.uniform_(-math.sqrt(1.5), math.sqrt(1.5))
        self.weight[0:3:2] *= math.sqrt(0.5)
        self.weight[3:] *= self.highway_scale
        if self.small_start:
            self.weight.mul_(0.1)
            self.peephole.mul_(0.25)
        self.bias[0], self.bias[1] = 0.0, self.options.highway_bias
        if self.gain is not None:
            self.gain.copy_(self.weight.norm(dim=2, keepdim=True))

    def forward(self, x: Tensor, packing: Packing, steps: Steps, rate: float) -> Tensor:
        forget, candidate, reset, *mapped = self._project(x, packing).unbind(1)
        gates = self._turn(torch.stack([forget + self.bias[0], candidate], dim=1), packing)
        memory = recur(SruCell, steps, gates.flatten(1), self.peephole[0], POINTWISE["linear"])
        before = self._turn(packing.shift(memory, -1), packing)
        reset = torch.addcmul(reset + self.bias[1], before, self.peephole[1]).sigmoid()
        out = self._drop(activate(self.activation, self._turn(memory, packing)), packing, rate)
        if not self.options.skip:
            return reset * out
        highway = mapped[0] if mapped else x * self.highway_scale
        return highway + reset * (out - highway)

    def _project(self, x: Tensor, packing: Packing) -> Tensor:
        x = self._drop(
            x if self.norm is None else self.norm(x), packing, self.options.input_dropout
        )
        if self.bottleneck is not None:
            x = functional.linear(x, self.bottleneck)
        weight: Tensor = self.weight
        if self.gain is not None:
            weight = self.gain * functional.normalize(weight, dim=2)
        return functional.linear(x, weight.flatten(0, 1)).unflatten(1, (-1, self.out_dim))

    def _turn(self, x: Tensor, packing: Packing) -> Tensor:
        """Reverse the second direction's units in time."""
        if not self.options.bidirectional:
            return x
        forwards, backwards = x.chunk(2, dim=-1)
        return torch.cat([forwards, packing.reverse(backwards)], dim=-1)

    def _drop(self, x: Tensor, packing: Packing, rate: float) -> Tensor:
        if not self.training or rate == 0:
            return x
        mask = dropout_mask(x, (len(packing.lengths), x.shape[1]), rate)
        return x * packing.spread(mask)


class Sru(Network):
    takes_padding = True

    def __init__(self, options: SruOptions, in_dim: int) -> None:
        super().__init__(options.each("dropout"))
        self.layers = nn.ModuleList()
        for index in range(options.depth):
            self.layers.append(layer := SruLayer(options, index, in_dim))
            in_dim = layer.out_dim
        self.out_dim = in_dim

    def forward(self, x: Tensor, lengths: Sequence[int]) -> Tensor:
        packing = packing_of(lengths, x.device)
        steps = packing.steps()
        for layer, rate in zip(self.layers, [*self.dropout[:-1], 0.0], strict=True):
            x = layer(x, packing, steps, rate)
        return x
