"""A user's network, which an export carries in code.zip."""

from torch import nn


class Squash(nn.Module):
    def __init__(self, options, inp_dim):
        super().__init__()
        self.out_dim = int(options["size"])
        self.linear = nn.Linear(inp_dim, self.out_dim)

    def forward(self, x):
        return self.linear(x).tanh()
