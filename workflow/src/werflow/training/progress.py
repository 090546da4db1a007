"""What the user sees of training: a status line, a line per validation, and the metrics file."""

import json
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from werflow.common.screen import clock, screen
from werflow.training.history import Measures, Validation

METRICS_FORMAT = 1

Report = Callable[[float, float], None]
"""Told the share of the chunk that is done, and the mean loss so far."""


def _described(name: str, measures: Measures) -> str:
    return f"{name} loss {measures.loss:.3f} error {measures.error:.1%}"


@dataclass(frozen=True)
class Progress:
    """Reports an experiment's training. Nothing here changes a result or is in a job's key."""

    experiment: str
    epochs: int
    chunks: int
    """The number of chunks in an epoch."""
    metrics: str
    """The file that `werflow watch` follows."""

    def reporter(self, epoch: int, chunk: int) -> Report:
        started = time.monotonic()
        first: tuple[float, float] | None = None
        where = f"{self.experiment}: epoch {epoch}/{self.epochs}, chunk {chunk}/{self.chunks}"
        later = (self.epochs - epoch) * self.chunks + self.chunks - chunk

        def report(share: float, loss: float) -> None:
            nonlocal first
            # Loading the chunk ends at the first report, and says nothing of the batches' pace.
            seconds = time.monotonic() - started
            first = first or (seconds, share)
            loading, early = first
            # The pace is multiplied by all later chunks, and a few batches misjudge it twofold.
            settled = share - early >= 0.3 or (share > early and seconds - loading >= 5)
            if settled and screen.due():
                pace = (seconds - loading) / (share - early)
                left = pace * (1 - share) + later * (loading + pace * (1 - early))
                screen.status(f"{where} ({share:.0%}), loss {loss:.3f}, {clock(left)} left")

        return report

    def validated(self, row: Validation, stopped: bool) -> None:
        part = "" if row.chunk == self.chunks else f" chunk {row.chunk}"
        parts = [
            f"{self.experiment}: epoch {row.epoch}/{self.epochs}{part}",
            _described("train", row.train),
            *(_described(name, measures) for name, measures in row.dev.items()),
            "lr " + "/".join(dict.fromkeys(f"{rate:.3g}" for rate in row.rates.values())),
            clock(row.train.seconds),
        ]
        screen.say(" | ".join(parts))
        metrics = {
            f"valid/{name}/{key}": value
            for name, measures in row.dev.items()
            for key, value in measures.model_dump(exclude={"frames"}).items()
        }
        self.log(row.epoch, row.chunk, metrics)
        if stopped:
            screen.say(f"{self.experiment}: stopped, as the dev {row.judged_by} no longer falls")

    def log(self, epoch: int, chunk: int, metrics: Mapping[str, float]) -> None:
        """Append a line to the metrics file. Training goes on even if that fails."""
        step = (epoch - 1) * self.chunks + chunk
        line = {"format": METRICS_FORMAT, "step": step, "epoch": epoch, "chunk": chunk}
        with suppress(OSError):
            Path(self.metrics).parent.mkdir(parents=True, exist_ok=True)
            with open(self.metrics, "a", encoding="utf-8") as stream:
                stream.write(json.dumps(line | {"time": time.time(), "metrics": metrics}) + "\n")
