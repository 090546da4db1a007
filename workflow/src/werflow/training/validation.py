"""A checkpoint's measures on the dev sets, and from them the next rates."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from werflow.config.epoch import Steering
from werflow.training.acoustic import Acoustic
from werflow.training.device import computing
from werflow.training.history import History
from werflow.training.inference import measure
from werflow.training.progress import Progress
from werflow.training.statistics import check_aligned
from werflow.training.store import Index, StoredChunk


def validate(
    checkpoint: str | Path,
    out: Path,
    *,
    history: str | Path | None,
    sets: Mapping[str, Sequence[StoredChunk]],
    steering: Steering,
    device: str,
    progress: Progress,
    max_unaligned: float,
    warn: bool,
    threads: int,
) -> None:
    """Write `history` with one more row. The first validation checks that the sets are aligned."""
    record = History.load(history)
    for name, chunks in sets.items() if not record.rows else ():
        check_aligned(name, (Index.load(chunk.index) for chunk in chunks), max_unaligned, warn)
    if not record.stopped:
        with computing(device, threads) as where:
            acoustic = Acoustic.load(checkpoint, where)
            dev = {name: measure(acoustic, chunks) for name, chunks in sets.items()}
        row = acoustic.header.position.validated(dev, acoustic.model.config.dev_metric)
        record.add(row, steering)
        progress.validated(row, record.stopped)
    record.save(out)
