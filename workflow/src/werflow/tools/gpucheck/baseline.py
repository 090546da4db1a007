"""The networks that speed is compared with: everyday PyTorch, step by step."""

import torch
from torch import Tensor, nn


class Ligru(nn.Module):
    """(time, batch, width) in and out. The backward direction is a second half of the batch."""

    def __init__(self, in_dim: int, size: int, dropout: float) -> None:
        super().__init__()
        self.size, self.dropout = size, dropout
        self.inputs = nn.ModuleList(
            nn.Sequential(nn.Linear(in_dim, size, bias=False), nn.BatchNorm1d(size)) for _ in "zc"
        )
        self.update, self.candidate = (nn.Linear(size, size, bias=False) for _ in "zc")
        for layer in (self.update, self.candidate):
            nn.init.orthogonal_(layer.weight)

    def forward(self, x: Tensor) -> Tensor:
        both = torch.cat([x, x.flip(0)], 1)
        gates = (each(both.flatten(0, 1)).unflatten(0, both.shape[:2]) for each in self.inputs)
        state, states = x.new_zeros(both.shape[1], self.size), []
        mask = torch.full_like(state, 1 - self.dropout)
        mask = mask.bernoulli() if self.training else mask
        for to_update, to_candidate in zip(*gates, strict=True):
            update = torch.sigmoid(to_update + self.update(state))
            candidate = torch.relu(to_candidate + self.candidate(state)) * mask
            states.append(state := update * state + (1 - update) * candidate)
        forwards, backwards = torch.stack(states).chunk(2, 1)
        return torch.cat([forwards, backwards.flip(0)], 2)


def plain_network(
    recurrent: bool, depth: int, size: int, dropout: float, width: int, outputs: int
) -> nn.Module:
    """A bidirectional liGRU or an MLP, with batch norm and ReLU in each layer."""
    layers: list[nn.Module] = []
    for _ in range(depth):
        if recurrent:
            layers.append(Ligru(width, size, dropout))
        else:
            layers += [nn.Linear(width, size, bias=False), nn.BatchNorm1d(size)]
            layers += [nn.ReLU(), nn.Dropout(dropout)]
        width = size * (2 if recurrent else 1)
    return nn.Sequential(*layers, nn.Linear(width, outputs))
