"""GRU (Cho et al., 2014), and the minimal GRU (Zhou et al., 2016), in which r is z.

r = sigmoid(Wr x + Ur h);  z = sigmoid(Wz x + Uz h)
c = act(Wc x + Uc (r h));  h' = z h + (1 - z) c
"""

import torch
from torch import Tensor

from werflow.models.recurrent.ligru import blend_slopes
from werflow.models.recurrent.recurrence import Cell
from werflow.models.recurrent.stack import RecurrentStack


class GruCell(Cell):
    """The GRU's step. The reset gate is first and the update gate last but one: they may be one."""

    n_gates = 3

    def prepare(self) -> None:
        size, split = self.size, self.steps.split
        self.gate_weight, self.candidate_weight = self.weight[:-size], self.weight[-size:]
        self.gate_transposed = self.gate_weight.T.contiguous()
        self.candidate_transposed = self.candidate_weight.T.contiguous()
        self.reset, self.update = self.gates[:, :size], self.gates[:, -2 * size : -size]
        self.reset_state = self.gates.new_empty(len(self.gates), size)
        self.sigmoids_at = split(self.gates[:, :-size])
        self.reset_at, self.update_at = split(self.reset), split(self.update)
        self.reset_state_at = split(self.reset_state)

    def step(self, t: int, before: Tensor, out: Tensor) -> None:
        self.sigmoids_at[t].addmm_(before, self.gate_transposed).sigmoid_()
        reset_state = torch.mul(self.reset_at[t], before, out=self.reset_state_at[t])
        self.unmasked_at[t].addmm_(reset_state, self.candidate_transposed)
        torch.lerp(self.activate(t), before, self.update_at[t], out=out)

    def prepare_back(self, before: Tensor, d_gates: Tensor) -> None:
        size, split = self.size, self.steps.split
        d_gates[:, : -2 * size].zero_()
        blend_slopes(self, self.update, before, d_gates[:, -2 * size :])
        self.reset_slope_at = split((1 - self.reset).mul_(self.reset_state))
        self.d_pair_at = self.steps.split_gates(d_gates[:, -2 * size :], 2)
        self.d_reset_at, self.d_candidate_at = split(d_gates[:, :size]), split(d_gates[:, -size:])
        self.d_sigmoids_at = split(d_gates[:, :-size])

    def step_back(self, t: int, d_out: Tensor, d_before: Tensor) -> None:
        self.d_pair_at[t].mul_(d_out)
        d_reset_state = torch.mm(self.d_candidate_at[t], self.candidate_weight)
        self.d_reset_at[t].addcmul_(d_reset_state, self.reset_slope_at[t])
        d_before.addcmul_(d_out, self.update_at[t]).addcmul_(d_reset_state, self.reset_at[t])
        d_before.addmm_(self.d_sigmoids_at[t], self.gate_weight)

    def weight_gradient(self, before: Tensor, d_gates: Tensor) -> Tensor:
        d_sigmoids, d_candidate = d_gates[:, : -self.size], d_gates[:, -self.size :]
        return torch.cat([d_sigmoids.T @ before, d_candidate.T @ self.reset_state])


class MinimalGruCell(GruCell):
    n_gates = 2


class Gru(RecurrentStack):
    cell = GruCell


class MinimalGru(RecurrentStack):
    cell = MinimalGruCell
