"""Training on one chunk of one epoch: a checkpoint in, a checkpoint out."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel

from werflow.common import tensors
from werflow.common.errors import WerflowError
from werflow.common.files import link_or_copy
from werflow.config.epoch import Epoch
from werflow.training import augment, loop, store
from werflow.training.acoustic import Acoustic, Frames
from werflow.training.batching import Integers, chunk_members
from werflow.training.corruption.chunk import Utterances, corrupt_chunk
from werflow.training.corruption.recordings import Recordings
from werflow.training.ddp import World, run_rank
from werflow.training.device import computing, reserved
from werflow.training.header import (
    ModelHeader,
    read_model,
    save_model,
)
from werflow.training.history import History, Position
from werflow.training.launch import has_nodes, launch
from werflow.training.optimizers import Optimizers, rate_factor
from werflow.training.progress import Progress, Report
from werflow.training.seeds import seed_everything


class _Work(BaseModel, frozen=True):
    """What every process that shares the chunk is told."""

    checkpoint: str
    statistics: str
    tables: list[str]
    recordings: Path | None
    epoch: Epoch
    chunk: int
    rates: dict[str, float]
    threads: int
    scratch: Path

    @cached_property
    def spans(self) -> Integers:
        catalogue, epoch = tensors.load(self.statistics, ("spans",))[0]["spans"], self.epoch
        return catalogue[
            chunk_members(len(catalogue), epoch.seed, epoch.number, self.chunk, epoch.chunks)
        ]


@dataclass(frozen=True)
class _Trained:
    arrays: tensors.Arrays
    header: ModelHeader
    sums: dict[str, float]


def _utterances(acoustic: Acoustic, work: _Work) -> Utterances:
    table = store.gather(work.tables, acoustic.row, work.spans)
    targets = store.gather_targets(work.tables, acoustic.model.objective, work.spans)
    stored = Utterances(table, work.spans[:, 2], targets)
    return corrupt_chunk(stored, acoustic, Recordings.load(work.recordings), work.epoch, work.chunk)


def _train(work: _Work, device_name: str, report: Report, world: World | None = None) -> _Trained:
    epoch = work.epoch
    with computing(device_name, work.threads, epoch.precision) as device:
        arrays, header = read_model(work.checkpoint)
        seed_everything(0)  # as in `Acoustic.load`
        acoustic = Acoustic.from_arrays(arrays, header, device)
        model = acoustic.model
        optimizers = Optimizers(model, epoch.networks, arrays)
        table, lengths, targets = _utterances(acoustic, work)
        frames = Frames(acoustic, table, lengths.tolist(), targets)
        augment.mask(frames.features, header.features, lengths, epoch, work.chunk)
        batches, started = loop.prepare(model, lengths, epoch, work.chunk), time.monotonic()
        try:
            loss, error = loop.train(
                model, optimizers, frames, batches, work.rates, epoch, work.chunk, report, world
            )
        except WerflowError as failure:
            raise WerflowError(
                f"{failure} The last good checkpoint is {work.checkpoint}."
            ) from None
        seconds = time.monotonic() - started
        sums = {"loss": loss, "error": error, "frames": int(lengths.sum()), "seconds": seconds}
        return _Trained(acoustic.arrays() | optimizers.state(), header, sums)


def _train_rank(given: str, device: str, world: World) -> None:
    trained = _train(work := _Work.model_validate_json(given), device, world.report, world)
    if world.rank == 0:
        tensors.save(work.scratch / "trained", trained.arrays, {"sums": trained.sums})


def _train_on(devices: Sequence[str], nodes: int, work: _Work, report: Report) -> _Trained:
    if len(devices) * nodes == 1:
        return _train(work, devices[0], report)
    launch(__name__, work.model_dump_json(), devices, nodes, work.scratch, report)
    arrays, saved = tensors.load(work.scratch / "trained")
    return _Trained(arrays, read_model(work.checkpoint, ())[1], saved["sums"])


def _save(trained: _Trained, work: _Work, fresh: bool, out: Path, progress: Progress) -> None:
    """Write the checkpoint, with the sums since the last validation, and log the
    chunk's metrics.
    """
    epoch, sums = work.epoch, trained.sums
    factor = rate_factor(epoch.elapsed(work.chunk, 0.5), epoch.warmup, epoch.cosine)
    rates = [(name, rate * factor) for name, rate in work.rates.items()]
    before = {} if fresh else trained.header.position.sums
    total = {key: value + before.get(key, 0) for key, value in sums.items()}
    position = Position(epoch=epoch.number, chunk=work.chunk, sums=total, rates=rates)
    save_model(out, trained.arrays, trained.header.model_copy(update={"progress": position}))
    metrics = {f"train/{key}": sums[key] / sums["frames"] for key in ("loss", "error")}
    metrics["train/frames_per_second"] = sums["frames"] / sums["seconds"]
    progress.log(epoch.number, work.chunk, metrics | {f"lr/{name}": rate for name, rate in rates})


def train_chunk(
    checkpoint: str | Path,
    out: Path,
    *,
    epoch: Epoch,
    chunk: int,
    fresh: bool,
    statistics: str | Path,
    tables: Sequence[str | Path],
    history: str | Path | None,
    progress: Progress,
    threads: int,
    scratch: Path,
    recordings: Path | None = None,
) -> None:
    """Train on one chunk of an epoch, from `checkpoint` to `out`.

    `fresh` marks the first chunk of the run, or after a validation. `history` is the last
    validation's, where that steers the training. `recordings` has the user's noises and rooms.
    """
    steered = History.load(history)
    nodes = epoch.nodes if has_nodes(epoch.nodes) else 1
    ranks_here = epoch.devices * epoch.nodes // nodes
    work = _Work(
        checkpoint=str(checkpoint),
        statistics=str(statistics),
        tables=list(map(str, tables)),
        recordings=recordings,
        epoch=epoch,
        chunk=chunk,
        rates={name: rate * steered.scales.get(name, 1) for name, rate in epoch.rates.items()},
        threads=max(threads // ranks_here, 1),
        scratch=scratch,
    )
    if steered.stopped or not len(work.spans):
        link_or_copy(checkpoint, out)
        return
    with reserved(epoch.device, ranks_here) as devices:
        trained = _train_on(devices, nodes, work, progress.reporter(epoch.number, chunk))
    _save(trained, work, fresh, out, progress)


if __name__ == "__main__":
    run_rank(_train_rank)
