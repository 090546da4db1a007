"""Quaternion LSTM (Parcollet et al., 2019): an LSTM whose products are Hamilton products."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from werflow.common.errors import WerflowError
from werflow.config.networks import QlstmOptions
from werflow.models.network import Deferred
from werflow.models.recurrent.lstm import Lstm


class QuaternionLinear(Deferred):
    """A linear layer of Hamilton products. Its input and each gate are four blocks: r, i, j, k."""

    def __init__(self, in_dim: int, size: int, n_gates: int, bias: bool, init: str) -> None:
        super().__init__()
        if in_dim % 4 or size % 4:
            raise WerflowError(
                f"a qlstm layer of size {size} gets {in_dim} values per frame, "
                "but quaternions need both to be multiples of 4."
            )
        self.init = init
        self.parts = nn.Parameter(torch.empty(4, n_gates, size // 4, in_dim // 4))
        self.bias = nn.Parameter(torch.zeros(n_gates * size)) if bias else None

    def initialise(self) -> None:
        parts = self.parts
        scale = 1 / math.sqrt(2 * sum(parts.shape[2:]))
        if self.init == "random":
            parts.uniform_(0, scale)
        elif self.init == "unitary":
            parts.copy_(functional.normalize(parts.uniform_(-1, 1), dim=0))
        else:
            modulus = parts.normal_(0, scale).norm(dim=0)  # chi-distributed, with 4 degrees
            phase = torch.empty_like(modulus).uniform_(-math.pi, math.pi)
            axis = functional.normalize(torch.randn_like(parts[1:]), dim=0)
            parts.copy_(modulus * torch.cat([phase.cos()[None], axis * phase.sin()]))

    @property
    def weight(self) -> Tensor:
        """The real matrix that multiplies by these quaternions from the left."""
        r, i, j, k = self.parts
        rows = [(r, -i, -j, -k), (i, r, -k, j), (j, k, r, -i), (k, -j, i, r)]
        return torch.cat([torch.cat(row, dim=2) for row in rows], dim=1).flatten(0, 1)

    def forward(self, x: Tensor) -> Tensor:
        return functional.linear(x, self.weight, self.bias)


class Qlstm(Lstm):
    options: QlstmOptions

    def projection(self, index: int, in_dim: int, size: int, bias: bool) -> nn.Module:
        return QuaternionLinear(in_dim, size, self.cell.n_gates, bias, self.options.init)

    def recurrent(self, size: int) -> nn.Module:
        return QuaternionLinear(size, size, self.cell.n_gates, False, self.options.init)
