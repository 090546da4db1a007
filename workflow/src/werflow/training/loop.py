"""Training on one chunk."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from werflow.data.batching import Batch, Integers, frame_batches, sequence_batches
from werflow.errors import WerflowError
from werflow.models.graph import Model
from werflow.training.acoustic import Frames
from werflow.training.optimizers import Optimizers, rate_factor

Settings = Mapping[str, Any]
Report = Callable[[float, float], None]
"""Told the share of the chunk that is done, and the mean loss so far."""

MEASURES = ("loss_final", "err_final")
GPU_LOOK_EVERY = 50  # batches: reading the loss makes the host wait for the device


def prepare(model: Model, lengths: Integers, settings: Settings) -> list[Batch]:
    """Seed everything from the chunk's place in the run, so that a resumed run is the same run."""
    random = np.random.default_rng([settings["seed"], settings["epoch"], settings["chunk"]])
    torch.manual_seed(int(random.integers(2**63)))
    for name, network in settings["networks"].items():
        if network["dropout"]:
            model.set_dropout(name, network["dropout"])
    if settings["max_length"]:
        return sequence_batches(lengths, settings["batch_size"], settings["max_length"], random)
    return frame_batches(int(lengths.sum()), settings["batch_size"], random)


def _diverged(settings: Settings, batch: int) -> WerflowError:
    return WerflowError(
        f"the loss is no longer finite, at epoch {settings['epoch']}, chunk {settings['chunk']}, "
        f"batch {batch}. Lower train.lr, or set train.clip (try 5) or train.warmup."
    )


def train(
    model: Model,
    optimizers: Optimizers,
    frames: Frames,
    batches: Sequence[Batch],
    rates: Mapping[str, float],
    settings: Settings,
    report: Report,
) -> tuple[float, float]:
    """The loss and the error, each summed over all frames."""
    device = optimizers.parameters[0].device
    sizes = [len(batch.rows) for batch in batches]
    rows = (
        torch.from_numpy(np.concatenate([batch.rows for batch in batches])).to(device).split(sizes)
    )
    totals, seen = torch.zeros(2, dtype=torch.float64, device=device), 0
    for number, batch in enumerate(batches, 1):
        share = (settings["chunk"] - 1 + (number - 0.5) / len(batches)) / settings["chunks"]
        factor = rate_factor(settings["epoch"] - 1 + share, settings["warmup"], settings["cosine"])
        optimizers.descend_in_backward(None if settings["clip"] else rates, factor)
        inputs = frames.take(rows[number - 1])
        loss, error = model(inputs, batch.lengths, MEASURES, settings["label_smoothing"]).values()
        loss.backward()
        if settings["clip"]:
            torch.nn.utils.clip_grad_norm_(optimizers.parameters, settings["clip"], foreach=True)
        optimizers.step(rates, factor)
        totals.add_(torch.stack([loss.detach(), error.detach()]), alpha=len(batch.rows))
        seen += len(batch.rows)
        if device.type == "cpu" or number % GPU_LOOK_EVERY == 0 or number == len(batches):
            if not math.isfinite(mean := totals[0].item() / seen):
                raise _diverged(settings, number)
            report(number / len(batches), mean)
    optimizers.descend_in_backward(None)
    if not all(tensor.sum().isfinite() for tensor in model.state_dict().values()):
        raise _diverged(settings, len(batches))
    return totals[0].item(), totals[1].item()
