"""The loop over time, forwards and backwards, for every cell.

A step's cost is mostly the number of calls into torch. So autograd records nothing here, a step
works in place on views that are cut beforehand, and whatever does not depend on the step before is
done for all rows at once: the local derivatives, and the weights' gradient.
"""

from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from werflow.models.activations import Pointwise
from werflow.models.packing import Steps

LAYER_NORM_EPS = 1e-5


class States:
    """A value per row, with views of each step and of what each step starts from."""

    def __init__(self, steps: Steps, like: Tensor, width: int) -> None:
        self._steps, sizes = steps, steps.sizes
        self._buffer = like.new_empty(sizes[0] + len(like), width)
        blocks = self._buffer.split_with_sizes([sizes[0], *sizes])
        blocks[0].zero_()
        self.rows = self._buffer[sizes[0] :]
        self.at = blocks[1:]
        self.before = [
            block if size == earlier else block[:size]
            for block, size, earlier in zip(blocks, sizes, [sizes[0], *sizes], strict=False)
        ]

    def rows_before(self) -> Tensor:
        return self._buffer.index_select(0, self._steps.before)


class Cell:
    """One pass of one layer over a batch. A subclass gives the recurrence and its derivative.

    `gates` is (rows, n_gates * size). It arrives holding the input projections and is the cell's
    to overwrite. The last gate is the candidate state, to which dropout applies.
    """

    n_gates: ClassVar[int]

    def __init__(
        self,
        steps: Steps,
        gates: Tensor,
        weight: Tensor,
        activation: Pointwise,
        mask: Tensor | None,
    ) -> None:
        self.steps, self.gates, self.weight, self.activation = steps, gates, weight, activation
        self.size = gates.shape[1] // self.n_gates
        self.gates_at = steps.split(gates)
        self.unmasked = gates[:, -self.size :]
        self.unmasked_at = steps.split(self.unmasked)
        self.mask = mask
        self.candidate, self.candidate_at = self.unmasked, self.unmasked_at
        if mask is not None:
            cuts = {size: mask[:size] for size in set(steps.sizes)}
            self.mask_at = [cuts[size] for size in steps.sizes]
            self.candidate = gates.new_empty(len(gates), self.size)
            self.candidate_at = steps.split(self.candidate)
        self.prepare()

    def activate(self, t: int) -> Tensor:
        """Turn step t's last gate into the candidate state."""
        unmasked = self.activation.apply_(self.unmasked_at[t])
        if self.mask is None:
            return unmasked
        return torch.mul(unmasked, self.mask_at[t], out=self.candidate_at[t])

    def candidate_slope(self) -> Tensor:
        """The derivative of `activate`, for all rows."""
        slope = self.activation.slope(self.unmasked)
        if self.mask is None:
            return slope
        return slope.mul_(self.mask.index_select(0, self.steps.sequence))

    def prepare(self) -> None:
        """Cut the views that `step` needs."""

    def step(self, t: int, before: Tensor, out: Tensor) -> None:
        """Write step t's state to `out`."""
        raise NotImplementedError

    def prepare_back(self, before: Tensor, d_gates: Tensor) -> None:
        """Fill `d_gates` with local derivatives, given every row's previous state."""
        raise NotImplementedError

    def step_back(self, t: int, d_out: Tensor, d_before: Tensor) -> None:
        """Turn step t of `d_gates` into gradients, and add the previous state's to `d_before`."""
        raise NotImplementedError

    def weight_gradient(self, before: Tensor, d_gates: Tensor) -> Tensor:
        return d_gates.T @ before


class _Pass:
    """A cell's run over a batch, with the optional layer norm on its state."""

    def __init__(self, cell: Cell, gain: Tensor | None, shift: Tensor | None) -> None:
        self.cell, self.gain = cell, gain
        self.states = states = States(cell.steps, cell.gates, cell.size)
        if gain is None:
            for t, (before, out) in enumerate(zip(states.before, states.at, strict=True)):
                cell.step(t, before, out)
            return
        self.raw = torch.empty_like(states.rows)
        self.norm_inputs = []
        for t, raw in enumerate(cell.steps.split(self.raw)):
            cell.step(t, states.before[t], raw)
            out, *moments = torch.native_layer_norm(raw, [cell.size], gain, shift, LAYER_NORM_EPS)
            states.at[t].copy_(out)
            self.norm_inputs.append((raw, [cell.size], *moments))

    def run_back(self, d_frames: Tensor) -> None:
        cell, steps = self.cell, self.cell.steps
        self.d_states = d_states = States(steps, cell.gates, cell.size)
        torch.index_select(d_frames.reshape(-1, cell.size), 0, steps.source, out=d_states.rows)
        self.before, self.d_gates = self.states.rows_before(), torch.empty_like(cell.gates)
        cell.prepare_back(self.before, self.d_gates)
        for t in reversed(range(len(steps.sizes))):
            d_out = d_states.at[t]
            if self.gain is not None:
                d_out = torch.ops.aten.native_layer_norm_backward(
                    d_out, *self.norm_inputs[t], self.gain, None, [True, False, False]
                )[0]
            cell.step_back(t, d_out, d_states.before[t])

    def gradients(self) -> tuple[Tensor, Tensor, Tensor | None, Tensor | None]:
        """The gradients of the projections, the recurrent weights, and the norm's gain
        and shift.
        """
        cell = self.cell
        d_projections = cell.steps.sum_directions(self.d_gates)
        d_weight = cell.weight_gradient(self.before, self.d_gates)
        if self.gain is None:
            return d_projections, d_weight, None, None
        d_out = self.d_states.rows
        standardised = torch.layer_norm(self.raw, [cell.size], eps=LAYER_NORM_EPS)
        return d_projections, d_weight, (d_out * standardised).sum(0), d_out.sum(0)


class _Recurrence(torch.autograd.Function):
    # Inference mode makes views and in-place calls cheaper. Results are made outside it, so that
    # they are ordinary tensors.

    @staticmethod
    def forward(
        ctx: Any,
        projections: Tensor,
        weight: Tensor,
        gain: Tensor | None,
        shift: Tensor | None,
        cell: type[Cell],
        steps: Steps,
        activation: Pointwise,
        mask: Tensor | None,
    ) -> Tensor:
        with torch.inference_mode():
            gates = projections.index_select(0, steps.frame)
            ctx.run = _Pass(cell(steps, gates, weight, activation, mask), gain, shift)
        return steps.to_frames(ctx.run.states.rows)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_frames: Tensor) -> tuple[Tensor | None, ...]:
        run, ctx.run = ctx.run, None  # else the buffers would live as long as the loss does
        if run is None:
            raise RuntimeError("A recurrent layer allows one backward pass per forward pass.")
        with torch.inference_mode():
            run.run_back(d_frames)
        return *run.gradients(), None, None, None, None


def recur(
    cell: type[Cell],
    steps: Steps,
    projections: Tensor,
    weight: Tensor,
    activation: Pointwise,
    mask: Tensor | None = None,
    norm: torch.nn.LayerNorm | None = None,
) -> Tensor:
    """The states (N, directions * size) for packed input projections (N, n_gates * size).

    `mask` has a row per sequence and multiplies the candidate state.
    """
    gain, shift = (None, None) if norm is None else (norm.weight, norm.bias)
    projections = projections.to(weight.dtype)  # under autocast the state keeps full precision
    return _Recurrence.apply(projections, weight, gain, shift, cell, steps, activation, mask)
