"""The transcripts that fit their audio worst, from a set's `quality.csv`."""

from dataclasses import dataclass, field
from itertools import islice

from werflow.common.spreadsheet import read_csv
from werflow.report.clips import Clip, Dataset
from werflow.report.mistakes import SHOWN


@dataclass
class Suspects:
    table: str
    dataset: Dataset
    rows: list[dict[str, str]]
    clips: dict[str, Clip] = field(default_factory=dict)


def read_suspects(table: str, dataset: Dataset) -> Suspects:
    with open(table, encoding="utf-8", newline="") as stream:
        return Suspects(table, dataset, list(islice(read_csv(stream), SHOWN)))
