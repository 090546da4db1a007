"""The stack of layers that the recurrent cells share."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import ClassVar

import torch
from torch import Tensor, nn

from werflow.config.networks import RecurrentOptions
from werflow.models.activations import POINTWISE
from werflow.models.layers import BatchNorm, Linear, input_norms
from werflow.models.network import Network
from werflow.models.packing import Steps, packing_of
from werflow.models.recurrent.recurrence import LAYER_NORM_EPS, Cell, recur


def start_each_gate(weight: Tensor, n_gates: int, start: Callable[[Tensor], object]) -> None:
    for gate in weight.chunk(n_gates):
        start(gate)


class Layer(nn.Module):
    """One layer's weights."""

    kept: Tensor

    def __init__(
        self,
        projection: nn.Module,
        recurrent: nn.Module,
        batch_norm: BatchNorm | None,
        layer_norm: nn.LayerNorm | None,
        dropout: float,
    ) -> None:
        super().__init__()
        self.projection, self.recurrent = projection, recurrent
        self.batch_norm, self.layer_norm = batch_norm, layer_norm
        # Evaluation scales by the share that training last kept, which a schedule may have changed.
        self.register_buffer("kept", torch.tensor([1.0 - dropout]))


class RecurrentStack(Network):
    """Layers of one kind of cell. Both directions share their weights and input projection."""

    cell: ClassVar[type[Cell]]
    takes_padding = True

    def __init__(self, options: RecurrentOptions, in_dim: int) -> None:
        super().__init__(options.each("dropout"))
        self.options = options
        self.directions = 2 if options.bidirectional else 1
        self.activations = options.each("activation")
        self.input_norms = input_norms(options, in_dim)
        self.sizes = self.layer_sizes()
        layers = []
        for index, size in enumerate(self.sizes):
            layers.append(self._layer(index, in_dim, size))
            in_dim = self.directions * size
        self.layers = nn.ModuleList(layers)
        self.out_dim = in_dim

    def layer_sizes(self) -> list[int]:
        return self.options.each("size")

    def projection(self, index: int, in_dim: int, size: int, bias: bool) -> nn.Module:
        """Layer `index`'s map from its input to all gates."""
        return Linear(in_dim, self.cell.n_gates * size, bias)

    def recurrent(self, size: int) -> nn.Module:
        """A module whose `weight` (n_gates * size, size) maps a state to all gates."""
        n_gates = self.cell.n_gates
        orthogonal = partial(start_each_gate, n_gates=n_gates, start=nn.init.orthogonal_)
        return Linear(size, n_gates * size, False, orthogonal if self.options.orthogonal else None)

    def mask(self, layer: Layer, rate: float, shape: tuple[int, int]) -> Tensor | None:
        """What multiplies the candidate state: one row per sequence, for all of its steps."""
        if not self.training:
            return layer.kept.expand(shape)
        layer.kept.fill_(1 - rate)
        return layer.kept.new_empty(shape).uniform_().ge_(rate) if rate else None

    def _layer(self, index: int, in_dim: int, size: int) -> Layer:
        batch_norm = self.options.each("batch_norm")[index]
        layer_norm = self.options.each("layer_norm")[index]
        return Layer(
            self.projection(index, in_dim, size, bias=not (batch_norm or layer_norm)),
            self.recurrent(size),
            BatchNorm(self.cell.n_gates * size) if batch_norm else None,
            nn.LayerNorm(size, LAYER_NORM_EPS) if layer_norm else None,
            self.dropout[index],
        )

    def recur(
        self, layer: Layer, activation: str, steps: Steps, projections: Tensor, mask: Tensor | None
    ) -> Tensor:
        weight, pointwise = layer.recurrent.weight, POINTWISE[activation]
        assert isinstance(weight, Tensor)
        return recur(self.cell, steps, projections, weight, pointwise, mask, layer.layer_norm)

    def forward(self, x: Tensor, lengths: Sequence[int]) -> Tensor:
        packing = packing_of(lengths, x.device)
        steps, x = packing.steps(self.directions), self.input_norms(x, packing.real_frames)
        for index, layer in enumerate(self.layers):
            assert isinstance(layer, Layer)
            projections = layer.projection(x)
            if layer.batch_norm is not None:
                projections = layer.batch_norm(projections, packing.real_frames)
            mask = self.mask(layer, self.dropout[index], (steps.sizes[0], self.sizes[index]))
            x = self.recur(layer, self.activations[index], steps, projections, mask)
        return x
