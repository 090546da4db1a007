"""Fully connected layers."""

import math
from collections.abc import Sequence

from torch import Tensor, nn

from werflow.config.networks import MlpOptions
from werflow.models.activations import activate
from werflow.models.layers import BatchNorm, Layers, Linear, dropout, input_norms, keep_mask, norms
from werflow.models.network import Network
from werflow.models.packing import real_frames


def _start_small(weight: Tensor) -> None:
    bound = math.sqrt(0.01 / sum(weight.shape))
    weight.uniform_(-bound, bound)


def _norm_relu_dropout(norm: BatchNorm, x: Tensor, real: Tensor | None, rate: float) -> Tensor:
    """Batch norm, ReLU and dropout, fused. Dropout commutes with ReLU, so it goes before it.

    Autograd need not see the mask then: ReLU passes no gradient where its output is zero.
    """
    x = norm(x, real, gain=1 / (1 - rate))
    if rate:
        x.detach().mul_(keep_mask(x, x.shape, rate))
    return x.relu_()


class Mlp(Network):
    takes_padding = True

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
            self.layers.append(Layers(linear, *norms(size, layer_norm, batch_norm)))
            in_dim = size
        self.out_dim = in_dim

    def forward(self, x: Tensor, lengths: Sequence[int]) -> Tensor:
        x = self.input_norms(x, real := real_frames(lengths))
        for layer, name, rate in zip(self.layers, self.activations, self.dropout, strict=True):
            *first, last = layer.children()
            if name == "relu" and isinstance(last, BatchNorm):
                for module in first:
                    x = module(x)
                x = _norm_relu_dropout(last, x, real, rate if self.training else 0)
            else:
                x = dropout(activate(name, layer(x, real)), rate, self.training)
        return x
