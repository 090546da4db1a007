"""Long short-term memory (Hochreiter and Schmidhuber, 1997), with a forget gate.

o, f, i = sigmoid(W x + U h);  c = act(Wc x + Uc h);  m' = f m + i c;  h' = o act(m')
"""

import torch
from torch import Tensor

from werflow.models.recurrent.recurrence import Cell, States
from werflow.models.recurrent.stack import RecurrentStack


class LstmCell(Cell):
    n_gates = 4

    def prepare(self) -> None:
        split = self.steps.split
        self.transposed = self.weight.T.contiguous()
        self.memory = States(self.steps, self.gates, self.size)
        self.sigmoids = self.gates[:, : -self.size]
        self.output, self.forget, self.input = self.sigmoids.chunk(3, 1)
        self.sigmoids_at, self.output_at = split(self.sigmoids), split(self.output)
        self.forget_at, self.input_at = split(self.forget), split(self.input)

    def step(self, t: int, before: Tensor, out: Tensor) -> None:
        self.gates_at[t].addmm_(before, self.transposed)
        self.sigmoids_at[t].sigmoid_()
        memory = torch.mul(self.forget_at[t], self.memory.before[t], out=self.memory.at[t])
        memory.addcmul_(self.input_at[t], self.activate(t))
        torch.mul(self.output_at[t], self.activation.apply(memory), out=out)

    def prepare_back(self, before: Tensor, d_gates: Tensor) -> None:
        sigmoids, split = self.sigmoids, self.steps.split
        activated = self.activation.apply(self.memory.rows)
        torch.addcmul(sigmoids, sigmoids, sigmoids, value=-1, out=d_gates[:, : -self.size])
        d_output, d_forget, d_input, d_candidate = d_gates.chunk(4, 1)
        d_output.mul_(activated)
        d_forget.mul_(self.memory.rows_before())
        d_input.mul_(self.candidate)
        torch.mul(self.candidate_slope(), self.input, out=d_candidate)
        self.memory_slope_at = split(self.activation.slope(activated).mul_(self.output))
        self.d_memory = States(self.steps, self.gates, self.size)
        self.d_memory.rows.zero_()
        self.d_gates_at, self.d_output_at = split(d_gates), split(d_output)
        self.d_others_at = self.steps.split_gates(d_gates[:, self.size :], 3)

    def step_back(self, t: int, d_out: Tensor, d_before: Tensor) -> None:
        d_memory = self.d_memory.at[t].addcmul_(d_out, self.memory_slope_at[t])
        self.d_output_at[t].mul_(d_out)
        self.d_others_at[t].mul_(d_memory)
        torch.mul(d_memory, self.forget_at[t], out=self.d_memory.before[t])
        d_before.addmm_(self.d_gates_at[t], self.weight)


class Lstm(RecurrentStack):
    cell = LstmCell
