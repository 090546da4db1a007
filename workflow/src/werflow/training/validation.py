"""A checkpoint's measures on the dev sets, and from them the next rates."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from werflow.common.screen import screen
from werflow.config.epoch import Steering
from werflow.training.acoustic import Acoustic
from werflow.training.device import computing
from werflow.training.history import History
from werflow.training.inference import measure
from werflow.training.progress import Progress
from werflow.training.statistics import unlabelled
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
    warn: bool,
    threads: int,
) -> None:
    """Write `history` with one more row. With `warn`, the first says what dev has no labels for."""
    record, labelled = History.load(history), []
    for name, chunks in sets.items():
        indexes = [Index.load(chunk.index) for chunk in chunks]
        labelled += [name] if any(any(index.labelled) for index in indexes) else []
        if warn and not record.rows and (lost := unlabelled(name, indexes)):
            screen.say(f"Warning: {lost}. Validation leaves them out, but they count in the WER.")
    if not record.stopped:
        with computing(device, threads) as where:
            acoustic = Acoustic.load(checkpoint, where)
            dev = {name: measure(acoustic, sets[name]) for name in labelled}
        row = acoustic.header.position.validated(dev, acoustic.model.config.dev_metric)
        record.add(row, steering)
        progress.validated(row, record.stopped)
    record.save(out)
