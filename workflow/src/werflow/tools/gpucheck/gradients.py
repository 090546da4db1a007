"""Losses and gradients against a reference: float64 on the CPU, held to finite differences."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from pydantic import JsonValue
from torch import Tensor

from werflow.config.presets.sequence import SEQUENCE_PRESETS
from werflow.tools.gpucheck.gates import ImposedGates, RecordedGates
from werflow.tools.gpucheck.summary import CheckResult
from werflow.tools.gpucheck.trial import Case, CaseRun, small_encoder
from werflow.training import loop
from werflow.training.buckets import FEWEST, Placed, place
from werflow.training.device import computing
from werflow.training.graphs import Replayed, Step, refusing_waits

# Far above the precisions' own errors, since a rounding can flip a ReLU in a recurrent cell.
LIMITS = {"fp32": 1e-3, "tf32": 0.1, "bf16": 0.5}
LOSS_SHARE = 0.05  # of those limits
DIFFERENCE_STEP, DIFFERENCE_LIMIT = 1e-7, 1e-4
WEIGHT = 2.0**-10  # gradients as small as a large batch's, so that underflow shows
FLOOR = 0.01  # of the largest gradient; one that should be zero has no relative error

# Batches of five: some that need no padding, and some that share a bucket, down to one frame.
FULL, UNEVEN = [31] * 5 * FEWEST, [*range(30, 25, -1), *[26] * 5, *[25] * 6, 17, 9, 4, 1]
LENGTHS = np.array(FULL + UNEVEN)
assert len(UNEVEN) == 5 * FEWEST
# One layer of each kind, since flipped ReLUs add up over the depth.
SHALLOW_FRONT: dict[str, JsonValue] = {
    "size": [16, 16],
    "kernel": [5, 3],
    "stride": 2,
    "span": [1, 3],
}


@dataclass(frozen=True)
class StepOutcome:
    loss: float
    gradients: dict[str, Tensor]


def small_case(preset: str, precision: str = "fp32") -> Case:
    """A small training case for a preset, without dropout, whose masks differ between devices."""
    front = SHALLOW_FRONT if preset in SEQUENCE_PRESETS else {}
    case = Case(preset, LENGTHS, 11, small_encoder(preset) | {"dropout": 0}, front=front)
    model = case.config("cpu").model
    lengths = (np.array(LENGTHS if model.sequential else UNEVEN) - 1) * model.subsampling + 1
    batch_size = 5 if model.sequential else sum(UNEVEN) // FEWEST
    return replace(case, lengths=lengths, train={"batch_size": batch_size, "precision": precision})


def _outcome(trial: CaseRun, measures: Tensor) -> StepOutcome:
    gradients = {}
    for name, weight in trial.model.named_parameters():
        if weight.grad is not None:
            gradients[name], weight.grad = weight.grad.to("cpu", torch.float64, copy=True), None
    return StepOutcome(measures[0].item(), gradients)


def _step(trial: CaseRun) -> Step:
    return partial(loop.backward_step(trial.model, trial.frames, trial.epoch), weight=WEIGHT)


def _outcomes(trial: CaseRun, step: Step, pad: bool) -> list[StepOutcome]:
    return [_outcome(trial, step(batch)) for batch in place(trial.batches(), trial.device, pad)]


def _worst(errors: dict[str, float]) -> tuple[float, str]:
    name = max(errors, key=lambda name: np.nan_to_num(errors[name], nan=np.inf))
    return errors[name], name


def _compared(
    check: str, got: list[StepOutcome], wanted: list[StepOutcome], limit: float
) -> CheckResult:
    errors = {}
    for number, (ours, right) in enumerate(zip(got, wanted, strict=True), 1):
        errors[f"the loss of batch {number}"] = abs(ours.loss / right.loss - 1) / LOSS_SHARE
        floor = FLOOR * max(gradient.norm() for gradient in right.gradients.values())
        for name, gradient in right.gradients.items():
            error = (ours.gradients.get(name, 0) - gradient).norm() / max(gradient.norm(), floor)
            errors[f"{name} in batch {number}"] = error.item()
    return CheckResult.of_error(check, *_worst(errors), limit)


def _slope(loss: Callable[[], Tensor], weight: Tensor, direction: Tensor) -> float:
    middle, losses = weight.clone(), []
    for sign in (1, -1):
        weight.copy_(middle + sign * DIFFERENCE_STEP * direction)
        losses.append(loss().item())
    weight.copy_(middle)
    return (losses[0] - losses[1]) / (2 * DIFFERENCE_STEP)


@torch.no_grad()
def _against_differences(trial: CaseRun, batch: Placed) -> CheckResult:
    """Check the gradients against finite differences, which need only the forward pass."""
    # LF-MMI's cross-entropy head holds its targets fixed, and finite differences would move them.
    held = trial.model.objective == "lfmmi" and trial.model.config.sequence_cost
    wanted = held.name if held else "loss_final"

    def loss() -> Tensor:
        inputs, targets = trial.frames.take(batch.rows), batch.targets(trial.frames)
        return trial.model(inputs, batch.lengths, [wanted], targets=targets)[wanted]

    def gated_loss() -> Tensor:
        with ImposedGates(recorded.gates):
            return loss()

    with torch.enable_grad(), RecordedGates() as recorded:
        (value := loss()).backward()
    gradients = _outcome(trial, value[None]).gradients
    errors, weights = {}, dict(trial.model.named_parameters())
    floor = FLOOR * max(gradient.norm() for gradient in gradients.values())
    for name, gradient in gradients.items():
        direction = torch.randn_like(gradient)
        error = _slope(gated_loss, weights[name], direction) - (gradient * direction).sum()
        errors[name] = (error.abs() / max(gradient.norm(), floor)).item()
    return CheckResult.of_error("reference", *_worst(errors), DIFFERENCE_LIMIT)


def _captured(trial: CaseRun, check: str, wanted: list[StepOutcome], limit: float) -> CheckResult:
    replayed = Replayed(_step(trial), trial.optimizers.parameters)
    got = _outcomes(trial, replayed, pad=True)
    if replayed.failure:
        return CheckResult(check, False, f"capture failed: {replayed.failure}")
    batch = place(trial.batches(), trial.device, pad=True)[0]
    with refusing_waits():
        replayed(batch)
        trial.optimizers.step(trial.epoch.rates, 1)
    return _compared(check, got, wanted, limit)


def check_gradients(preset: str, kind: str, threads: int) -> Iterator[CheckResult]:
    new_reference = partial(CaseRun, small_case(preset), torch.device("cpu"), torch.float64)
    reference = new_reference()
    shortest = min(
        place(reference.batches(), reference.device, pad=False), key=lambda b: len(b.rows)
    )
    yield _against_differences(reference, shortest)
    for precision, limit in LIMITS.items():
        if (kind, precision) == ("cpu", "tf32"):
            continue
        with computing(kind, threads, precision) as device:
            new_trial = partial(CaseRun, small_case(preset, precision), device)
            trial, reference = new_trial(), new_reference()
            with RecordedGates() as recorded:
                plain = _outcomes(trial, _step(trial), pad=False)
            with ImposedGates(recorded.gates):
                wanted = _outcomes(reference, _step(reference), pad=False)
            yield _compared(precision, plain, wanted, limit)
            model, padded = trial.model, plain
            kernels = model.objective == "lfmmi"  # which need a GPU
            if model.config.sequential and (not model.takes_padding or (kernels and kind == "cpu")):
                continue
            if model.config.sequential:
                padded = _outcomes(trial := new_trial(), _step(trial), pad=True)
                yield _compared(f"{precision} padded", padded, plain, limit)
            if kind == "cuda":
                yield _captured(new_trial(), f"{precision} captured", padded, limit)
