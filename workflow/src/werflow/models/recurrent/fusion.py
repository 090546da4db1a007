"""FusionRNN (Qiu et al., 2020): a liGRU that projects every microphone with the same weights."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from werflow.config.networks import FusionRnnOptions
from werflow.models.activations import activate
from werflow.models.frontends import channel_width
from werflow.models.layers import Linear, dropout_mask
from werflow.models.recurrent.ligru import Ligru
from werflow.models.recurrent.stack import Layer, start_each_gate

_GATES = Ligru.cell.n_gates
_start_glorot = partial(start_each_gate, n_gates=_GATES, start=nn.init.xavier_normal_)


class FusionLinear(nn.Module):
    """The fusion layer: one projection for all microphones, whose results are summed."""

    def __init__(self, options: FusionRnnOptions, in_dim: int, size: int) -> None:
        super().__init__()
        self.options = options
        width = channel_width(in_dim, options.microphones)
        self.linear = Linear(width, _GATES * size, start=_start_glorot)
        if options.fusion_activation == "prelu":
            self.slopes = nn.Parameter(torch.full([_GATES], 0.25))

    def forward(self, x: Tensor) -> Tensor:
        gates = self.linear(x.reshape(-1, self.linear.in_features))
        match self.options.fusion_activation:
            case "prelu":
                gates = functional.prelu(gates.unflatten(1, (_GATES, -1)), self.slopes)
            case "leaky_relu":
                gates = functional.leaky_relu(gates)  # a slope of 0.01 here, as in the original
            case name:
                gates = activate(name, gates)
        channels = gates.reshape(len(x), self.options.microphones, -1)
        return channels.sum(1) if self.options.fusion_reduce == "sum" else channels.mean(1)


class FusionRnn(Ligru):
    options: FusionRnnOptions

    def layer_sizes(self) -> list[int]:
        sizes, options = super().layer_sizes(), self.options
        if options.fusion and options.fusion_size:
            sizes[0] = options.fusion_size // options.microphones
        return sizes

    def projection(self, index: int, in_dim: int, size: int, bias: bool) -> nn.Module:
        if index == 0 and self.options.fusion:
            return FusionLinear(self.options, in_dim, size)
        return Linear(in_dim, _GATES * size, bias, _start_glorot)

    def recurrent(self, size: int) -> nn.Module:
        start = nn.init.orthogonal_ if self.options.orthogonal else None
        return Linear(size, _GATES * size, bias=False, start=start)

    def mask(self, layer: Layer, rate: float, shape: tuple[int, int]) -> Tensor | None:
        """The dropout mask. Unlike the other cells', it rescales in training, not in evaluation."""
        return dropout_mask(layer.kept, shape, rate) if self.training and rate else None
