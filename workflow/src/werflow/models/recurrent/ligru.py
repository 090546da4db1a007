"""Light GRU (Ravanelli et al., 2018).

z = sigmoid(Wz x + Uz h);  c = act(Wc x + Uc h);  h' = z h + (1 - z) c
"""

import torch
from torch import Tensor

from werflow.models.packing import Steps
from werflow.models.recurrent.ligru_kernel import kernel_for
from werflow.models.recurrent.recurrence import Cell
from werflow.models.recurrent.stack import Layer, RecurrentStack


def blend_slopes(cell: Cell, update: Tensor, before: Tensor, out: Tensor) -> None:
    """Write the derivatives of z h + (1 - z) c by the inputs of z and of c, side by side."""
    d_update, d_candidate = out.chunk(2, 1)
    rest = 1 - update
    torch.sub(before, cell.candidate, out=d_update).mul_(update).mul_(rest)
    torch.mul(cell.candidate_slope(), rest, out=d_candidate)


class LigruCell(Cell):
    n_gates = 2

    def prepare(self) -> None:
        self.transposed = self.weight.T.contiguous()
        self.update = self.gates[:, : self.size]
        self.update_at = self.steps.split(self.update)

    def step(self, t: int, before: Tensor, out: Tensor) -> None:
        self.gates_at[t].addmm_(before, self.transposed)
        torch.lerp(self.activate(t), before, self.update_at[t].sigmoid_(), out=out)

    def prepare_back(self, before: Tensor, d_gates: Tensor) -> None:
        blend_slopes(self, self.update, before, d_gates)
        self.d_gates_at = self.steps.split(d_gates)
        self.d_pair_at = self.steps.split_gates(d_gates, 2)

    def step_back(self, t: int, d_out: Tensor, d_before: Tensor) -> None:
        self.d_pair_at[t].mul_(d_out)
        d_before.addcmul_(d_out, self.update_at[t]).addmm_(self.d_gates_at[t], self.weight)


class Ligru(RecurrentStack):
    cell = LigruCell

    def recur(
        self, layer: Layer, activation: str, steps: Steps, projections: Tensor, mask: Tensor | None
    ) -> Tensor:
        weight = layer.recurrent.weight
        assert isinstance(weight, Tensor)
        # Batches are padded only under `cuda_graphs`, so turning that off turns this off too.
        if steps.padded and layer.layer_norm is None and (kernel := kernel_for(weight, activation)):
            return kernel.recur(steps, projections, weight, mask)
        return super().recur(layer, activation, steps, projections, mask)
