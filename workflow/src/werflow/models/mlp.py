"""Fully connected layers."""

import math
from collections.abc import Sequence

from torch import Tensor, nn

from werflow.config.networks import MlpOptions
from werflow.models.activations import activate
from werflow.models.layers import Linear, dropout, input_norms, norms
from werflow.models.network import Network


def _start_small(weight: Tensor) -> None:
    bound = math.sqrt(0.01 / sum(weight.shape))
    weight.uniform_(-bound, bound)


class Mlp(Network):
    def __init__(self, options: MlpOptions, in_dim: int) -> None:
        super().__init__(options.each("dropout"))
        self.input_norms = input_norms(options, in_dim)
        self.activations = options.each("activation")
        self.layers = nn.ModuleList()
        for size, layer_norm, batch_norm in zip(
            options.each("size"),
            options.each("layer_norm"),
            options.each("batch_norm"),
            strict=True,
        ):
            bias = layer_norm or not batch_norm  # a batch norm straight after would cancel it
            linear = Linear(in_dim, size, bias, _start_small)
            self.layers.append(nn.Sequential(linear, *norms(size, layer_norm, batch_norm)))
            in_dim = size
        self.out_dim = in_dim

    def forward(self, x: Tensor, lengths: Sequence[int]) -> Tensor:
        x = self.input_norms(x)
        for layer, name, rate in zip(self.layers, self.activations, self.dropout, strict=True):
            x = dropout(activate(name, layer(x)), rate, self.training)
        return x
