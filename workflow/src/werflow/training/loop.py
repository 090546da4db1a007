"""Training on one chunk."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from werflow.common.errors import WerflowError
from werflow.common.screen import screen
from werflow.config.epoch import Epoch
from werflow.models.graph import Model
from werflow.models.objectives.costs import Targets
from werflow.models.objectives.kernels import kernels_on
from werflow.models.precision import uses_bf16
from werflow.training.acoustic import Frames
from werflow.training.batching import Batch, Integers, frame_batches, sequence_batches, share_of
from werflow.training.buckets import Placed, place
from werflow.training.ddp import World
from werflow.training.device import advising_smaller_batches
from werflow.training.graphs import Replayed
from werflow.training.optimizers import Optimizers, rate_factor
from werflow.training.progress import Report
from werflow.training.seeds import seed_everything

MEASURES = ("loss_final", "err_final")
LOOK_EVERY = 50  # batches, where reading the loss means waiting for a GPU or other ranks


def prepare(model: Model, lengths: Integers, epoch: Epoch, chunk: int) -> list[Batch]:
    """Seed everything from the chunk's place in the run, and return its batches."""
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
    """Gives a batch's loss, and a detached pair of its loss and its error."""

    def __init__(self, model: Model, epoch: Epoch) -> None:
        super().__init__()
        self.model, self.smoothing = model, epoch.label_smoothing
        self.precision = epoch.precision

    def forward(
        self, inputs: dict[str, Tensor], lengths: list[int] | None, targets: Targets | None
    ) -> list[Tensor]:
        device = next(iter(inputs.values())).device
        bf16 = uses_bf16(self.precision, device)
        # A cache of cast weights would be stale in a CUDA graph.
        with torch.autocast(device.type, torch.bfloat16, bf16, cache_enabled=False):
            loss, error = self.model(inputs, lengths, MEASURES, self.smoothing, targets).values()
        return [loss, torch.stack([loss.detach(), error.detach()])]


def backward_step(
    model: Model, frames: Frames, epoch: Epoch, world: World | None = None
) -> Callable[..., Tensor]:
    """A forward and a backward pass over a batch, whose mean loss gets a weight."""
    measure: nn.Module = _Measures(model, epoch)
    if world:
        measure = world.wrap(measure, model.loss_reaches_all_weights)

    def step(batch: Placed, weight: float = 1) -> Tensor:
        loss, measures = measure(frames.take(batch.rows), batch.lengths, batch.targets(frames))
        (loss if weight == 1 else loss * weight).backward()
        return measures

    return step


def _replays(model: Model, epoch: Epoch, device: torch.device) -> bool:
    if not epoch.cuda_graphs or device.type != "cuda":
        return False
    try:
        if epoch.max_length and not model.takes_padding:
            raise RuntimeError("a network or the objective takes no padding")
        if model.objective == "lfmmi":
            kernels_on(device)
    except (ImportError, RuntimeError) as error:
        screen.say_once(f"Training goes on without CUDA graphs: {error}")
        return False
    return True


def train(
    model: Model,
    optimizers: Optimizers,
    frames: Frames,
    batches: Sequence[Batch],
    rates: Mapping[str, float],
    epoch: Epoch,
    chunk: int,
    report: Report,
    world: World | None = None,
) -> tuple[float, float]:
    """Train on the batches, and return the loss and error summed over all ranks' frames."""
    device = optimizers.parameters[0].device
    rank, size = (world.rank, world.size) if world else (0, 1)
    if rank:
        seed_everything(torch.initial_seed() + rank)  # its own dropout masks
    parts, counts = zip(*(share_of(batch, rank, size) for batch in batches), strict=True)
    step, replays = backward_step(model, frames, epoch, world), _replays(model, epoch, device)
    replayed, placed = Replayed(step, optimizers.parameters), place(parts, device, pad=replays)
    alone = device.type == "cpu" and not world
    totals, seen = torch.zeros(2, dtype=torch.float64, device=device), 0
    for number, (batch, part, count) in enumerate(zip(batches, placed, counts, strict=True), 1):
        done = epoch.elapsed(chunk, (number - 0.5) / len(batches))
        factor = rate_factor(done, epoch.warmup, epoch.cosine)
        if world:
            world.counted = bool(count)
        first = (number - 1) // epoch.accumulate * epoch.accumulate
        together = batches[first : first + epoch.accumulate]
        weight = count * size / sum(len(member.rows) for member in together)
        with advising_smaller_batches(epoch.batch_size, max(part.lengths or [0])):
            measures = replayed(part) if replays else step(part, weight)
        totals.add_(measures, alpha=count)
        if number == first + len(together):
            if epoch.clip:
                torch.nn.utils.clip_grad_norm_(optimizers.parameters, epoch.clip, foreach=True)
            optimizers.step(rates, factor, replays and not replayed.failure)
        seen += len(batch.rows)
        if alone or number % LOOK_EVERY == 0 or number == len(batches):
            loss, error = (world.all_reduce(totals) if world else totals).tolist()
            if not math.isfinite(loss):
                raise _diverged(epoch, chunk, number)
            report(number / len(batches), loss / seen)
    if not all(tensor.sum().isfinite() for tensor in model.state_dict().values()):
        raise _diverged(epoch, chunk, len(batches))
    return loss, error
