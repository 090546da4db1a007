"""Training on one chunk."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from werflow.config.epoch import Epoch
from werflow.data.batching import Batch, Integers, frame_batches, sequence_batches, share_of
from werflow.errors import WerflowError
from werflow.models.graph import Model
from werflow.training.acoustic import Frames
from werflow.training.graphs import Replayed
from werflow.training.optimizers import Optimizers, rate_factor
from werflow.training.progress import Report
from werflow.training.seeds import seed_everything
from werflow.training.team import Team

MEASURES = ("loss_final", "err_final")
LOOK_EVERY = 50  # batches, where reading the loss means waiting for a GPU or a team


def prepare(model: Model, lengths: Integers, epoch: Epoch, chunk: int) -> list[Batch]:
    """Seed everything from the chunk's place in the run, so that a resumed run is the same run."""
    random = np.random.default_rng([epoch.seed, epoch.number, chunk])
    seed_everything(int(random.integers(2**63)))
    for name, network in epoch.networks.items():
        if network.dropout:
            model.set_dropout(name, network.dropout)
    if epoch.max_length:
        return sequence_batches(lengths, epoch.batch_size, epoch.max_length, random)
    return frame_batches(int(lengths.sum()), epoch.batch_size, random)


def _diverged(epoch: Epoch, chunk: int, batch: int) -> WerflowError:
    return WerflowError(
        f"the loss is no longer finite, at epoch {epoch.number}, chunk {chunk}, "
        f"batch {batch}. Lower train.lr, or set train.clip (try 5) or train.warmup."
    )


class _Measures(nn.Module):
    """The loss, and apart from autograd, the loss beside the error."""

    def __init__(self, model: Model, epoch: Epoch) -> None:
        super().__init__()
        self.model, self.smoothing = model, epoch.label_smoothing
        self.bf16 = epoch.precision == "bf16"

    def forward(self, inputs: dict[str, Tensor], lengths: list[int] | None) -> list[Tensor]:
        kind = next(iter(inputs.values())).device.type
        # A cache of cast weights would be stale in a CUDA graph.
        with torch.autocast(kind, torch.bfloat16, self.bf16, cache_enabled=False):
            loss, error = self.model(inputs, lengths, MEASURES, self.smoothing).values()
        return [loss, torch.stack([loss.detach(), error.detach()])]


def _step(
    model: Model, optimizers: Optimizers, frames: Frames, epoch: Epoch, team: Team | None
) -> Callable[[Tensor, list[int] | None, float], Tensor]:
    """A forward and a backward pass over some rows, whose mean loss gets a weight."""
    measure: nn.Module = _Measures(model, epoch)
    if team:
        measure = team.share(measure, model.loss_reaches_all_weights)

    def step(rows: Tensor, lengths: list[int] | None = None, weight: float = 1) -> Tensor:
        loss, measures = measure(frames.take(rows), lengths)
        (loss if weight == 1 else loss * weight).backward()
        return measures

    if epoch.cuda_graphs and optimizers.parameters[0].is_cuda:
        replayed = Replayed(step, optimizers.parameters)
        return lambda rows, _lengths, _weight: replayed(rows)
    return step


def train(
    model: Model,
    optimizers: Optimizers,
    frames: Frames,
    batches: Sequence[Batch],
    rates: Mapping[str, float],
    epoch: Epoch,
    chunk: int,
    report: Report,
    team: Team | None = None,
) -> tuple[float, float]:
    """The loss and the error, each summed over all frames, a team's included."""
    device = optimizers.parameters[0].device
    rank, size = (team.rank, team.size) if team else (0, 1)
    if rank:
        seed_everything(torch.initial_seed() + rank)  # its own dropout masks
    parts, counts = zip(*(share_of(batch, rank, size) for batch in batches), strict=True)
    order = torch.from_numpy(np.concatenate([part.rows for part in parts])).to(device)
    rows = order.split([len(part.rows) for part in parts])
    step = _step(model, optimizers, frames, epoch, team)
    alone = device.type == "cpu" and not team
    descend = alone and not epoch.clip and epoch.precision != "bf16"
    totals, seen = torch.zeros(2, dtype=torch.float64, device=device), 0
    for number, (batch, part, own) in enumerate(zip(batches, parts, counts, strict=True), 1):
        done = epoch.elapsed(chunk, (number - 0.5) / len(batches))
        factor = rate_factor(done, epoch.warmup, epoch.cosine)
        optimizers.descend_in_backward(rates if descend else None, factor)
        if team:
            team.counted = bool(own)
        totals.add_(step(rows[number - 1], part.lengths, own * size / len(batch.rows)), alpha=own)
        if epoch.clip:
            torch.nn.utils.clip_grad_norm_(optimizers.parameters, epoch.clip, foreach=True)
        optimizers.step(rates, factor)
        seen += len(batch.rows)
        if alone or number % LOOK_EVERY == 0 or number == len(batches):
            loss, error = (team.total(totals) if team else totals).tolist()
            if not math.isfinite(loss):
                raise _diverged(epoch, chunk, number)
            report(number / len(batches), loss / seen)
    optimizers.descend_in_backward(None)
    if not all(tensor.sum().isfinite() for tensor in model.state_dict().values()):
        raise _diverged(epoch, chunk, len(batches))
    return loss, error
