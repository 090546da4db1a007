"""What a run left behind, read into tables."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

import pandas

from werflow.common import tensors
from werflow.common.errors import WerflowError
from werflow.common.files import read_json
from werflow.monitor import Samples, read_samples
from werflow.report.clock import Clock

FORMAT = 1  # of scores and of records
JOB_COLUMNS = ["rule", "started", "seconds", "peak_memory", "torch", "programs"]
MEASURES = {"word": "WER", "character": "CER"}

Score = dict[str, Any]
"""The content of a `score.json`."""


def _read(path: str) -> dict[str, Any]:
    try:
        value = read_json(path)
    except ValueError:
        value = None
    if not isinstance(value, dict) or value.get("format") != FORMAT:
        raise WerflowError(f"{path}: damaged, or of another release. Run the workflow again.")
    return value


def _read_epochs(path: str) -> pandas.DataFrame:
    """An `epochs.csv`, with a column `progress` that counts epochs and their fractions."""
    try:
        table = pandas.read_csv(path, dtype=float)
        return table.assign(progress=table["epoch"] - 1 + table["chunk"] / table["chunk"].max())
    except (ValueError, KeyError):
        raise WerflowError(f"{path}: not a table of epochs. Run the workflow again.") from None


def _read_jobs(records: Mapping[str, str | None]) -> Iterable[dict[str, Any]]:
    for path, key in records.items():
        try:
            record = _read(path)
        except (OSError, WerflowError):
            continue  # results stay valid when `results/work` is cleared
        if key in (None, record["key"]):
            yield record


@dataclass
class FinishedRun:
    """A run's result files and job records, each read when it is first needed."""

    score_files: list[str] = field(default_factory=list)
    epoch_files: dict[str, str] = field(default_factory=dict)
    model_files: dict[str, str] = field(default_factory=dict)
    record_files: dict[str, str | None] = field(default_factory=dict)
    """Each with the key that it must hold to belong to this run. None accepts any."""
    monitor: str | None = None

    @cached_property
    def decoded(self) -> list[Score]:
        return [_read(path) for path in self.score_files]

    @cached_property
    def scores(self) -> list[Score]:
        """The scores of the sets that have transcripts."""
        return [score for score in self.decoded if "wer" in score]

    @cached_property
    def epochs(self) -> dict[str, pandas.DataFrame]:
        return {name: _read_epochs(path) for name, path in self.epoch_files.items()}

    @cached_property
    def models(self) -> dict[str, tensors.Header]:
        return {name: tensors.load(path, ())[1] for name, path in self.model_files.items()}

    @cached_property
    def systems(self) -> list[str]:
        """Everything that has a score or a curve, from the lowest error rate on dev up."""
        names = dict.fromkeys([*self.epoch_files, *(s["experiment"] for s in self.decoded)])

        def on_dev(name: str) -> float:
            rates = [
                s["wer"] for s in self.scores if s["experiment"] == name and s["role"] == "dev"
            ]
            return fmean(rates) if rates else float("inf")

        return sorted(names, key=on_dev)

    @cached_property
    def jobs(self) -> pandas.DataFrame:
        table = pandas.DataFrame(list(_read_jobs(self.record_files)), columns=JOB_COLUMNS)
        table[["torch", "programs"]] = table[["torch", "programs"]].eq(True)
        # A machine's clock can be set back while a job runs.
        table["seconds"] = table["seconds"].clip(lower=0)
        return table.assign(ended=table["started"] + table["seconds"]).sort_values("started")

    @cached_property
    def samples(self) -> Samples:
        return read_samples(Path(self.monitor)) if self.monitor else Samples([], [])

    @cached_property
    def clock(self) -> Clock:
        """The times at which the jobs ran or, if there are none, at which a monitor did."""
        if len(self.jobs):
            return Clock(zip(self.jobs["started"], self.jobs["ended"], strict=True))
        return Clock((row.time, row.time) for rows in self.samples for row in rows)
