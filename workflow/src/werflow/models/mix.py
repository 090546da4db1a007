"""A learned weighted mean of an encoder's layers."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from werflow.common.errors import WerflowError
from werflow.config.networks import MixOptions
from werflow.models.layers import keep_mask
from werflow.models.network import Network

# Adam moves a weight by about its rate each step, and an hour of speech has few steps.
PACE = 10


class Mix(Network):
    takes_padding = True

    def __init__(self, options: MixOptions, in_dim: int) -> None:
        super().__init__([options.dropout])
        if not options.parts or in_dim % options.parts:
            raise WerflowError(f"give `parts` a number that divides its {in_dim} values per frame.")
        self.out_dim = in_dim // options.parts
        self.logits = nn.Parameter(torch.zeros(options.parts))

    @property
    def shares(self) -> Tensor:
        return (PACE * self.logits).softmax(0)

    def forward(self, x: Tensor, lengths: Sequence[int]) -> Tensor:
        x = (x.unflatten(1, (-1, self.out_dim)) * self.shares[:, None]).sum(1)
        rate = self.dropout[0] if self.training else 0
        return x * keep_mask(x, x.shape, rate) / (1 - rate) if rate else x
