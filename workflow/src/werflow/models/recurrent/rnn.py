"""A recurrent network without gates.

h' = act(W x + U h)
"""

from torch import Tensor

from werflow.models.recurrent.recurrence import Cell
from werflow.models.recurrent.stack import RecurrentStack


class RnnCell(Cell):
    n_gates = 1

    def prepare(self) -> None:
        self.transposed = self.weight.T.contiguous()

    def step(self, t: int, before: Tensor, out: Tensor) -> None:
        self.gates_at[t].addmm_(before, self.transposed)
        out.copy_(self.activate(t))

    def prepare_back(self, before: Tensor, d_gates: Tensor) -> None:
        self.d_gates_at = self.steps.split(d_gates.copy_(self.candidate_slope()))

    def step_back(self, t: int, d_out: Tensor, d_before: Tensor) -> None:
        d_before.addmm_(self.d_gates_at[t].mul_(d_out), self.weight)


class Rnn(RecurrentStack):
    cell = RnnCell
