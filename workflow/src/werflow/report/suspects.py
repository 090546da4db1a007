"""The transcripts that fit their audio worst."""

from itertools import islice

from werflow.common.spreadsheet import read_csv
from werflow.report.mistakes import SHOWN


def read_suspects(table: str) -> list[dict[str, str]]:
    """The first rows of a set's `quality.csv`, which has the worst first."""
    with open(table, encoding="utf-8", newline="") as stream:
        return list(islice(read_csv(stream), SHOWN))
