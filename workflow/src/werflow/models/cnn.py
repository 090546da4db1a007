"""Convolutions along each frame's spliced vector: convolve, pool, normalise, activate, drop."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from werflow.common.errors import WerflowError
from werflow.config.networks import ConvolutionOptions
from werflow.models.activations import activate
from werflow.models.layers import BatchNorm, Conv1d, dropout, input_norms
from werflow.models.network import Network


class FilterNorm(nn.Module):
    """Layer norm over each filter's positions, with a gain and a shift for every value."""

    def __init__(self, filters: int, length: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(filters, length))
        self.bias = nn.Parameter(torch.zeros(filters, length))

    def forward(self, x: Tensor) -> Tensor:
        return torch.addcmul(self.bias, functional.layer_norm(x, x.shape[2:]), self.weight)


class Cnn(Network):
    """pytorch-kaldi's CNN: 1-D convolutions along each frame's spliced features."""

    def __init__(self, options: ConvolutionOptions, in_dim: int) -> None:
        super().__init__(options.each("dropout"))
        self.options = options
        self.input_norms = input_norms(options, in_dim)
        self.activations = options.each("activation")
        self.layers = nn.ModuleList()
        channels, length = 1, in_dim
        for index, filters in enumerate(options.each("size")):
            kernel, stride, pool = (
                options.each(key)[index] for key in ("kernel", "stride", "pool")
            )
            positions = ((length - kernel) // stride + 1) // pool
            if positions < 1:
                raise WerflowError(
                    f"layer {index + 1} gets {length} positions, too few for kernel {kernel}, "
                    f"stride {stride} and pool {pool}. Shorten them, or widen the context."
                )
            layer = nn.Sequential(self.convolution(index, channels, filters, kernel, stride))
            layer.append(nn.MaxPool1d(pool) if pool > 1 else nn.Identity())
            if options.each("layer_norm")[index]:
                layer.append(FilterNorm(filters, positions))
            if options.each("batch_norm")[index]:
                layer.append(BatchNorm(filters))
            self.layers.append(layer)
            channels, length = filters, positions
        self.out_dim = channels * length

    def convolution(
        self, index: int, channels: int, filters: int, kernel: int, stride: int
    ) -> nn.Module:
        return Conv1d(channels, filters, kernel, stride)

    def forward(self, x: Tensor, lengths: Sequence[int]) -> Tensor:
        x = self.input_norms(x).unsqueeze(1)
        for layer, name, rate in zip(self.layers, self.activations, self.dropout, strict=True):
            x = dropout(activate(name, layer(x)), rate, self.training)
        return x.flatten(1)
