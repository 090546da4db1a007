"""The sheet of filled turns, with the likeliest errors first."""

import io
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from werflow.common.errors import WerflowError
from werflow.common.files import read_text
from werflow.common.spreadsheet import csv_text, read_csv
from werflow_runtime.segments import Word

SHEET = "to-correct.csv"
DOUBTFUL = 0.7  # the confidence below which a word is doubtful


class FilledTurn(NamedTuple):
    """A row of the sheet."""

    file: str
    tier: str
    start: float
    """In seconds, as the file's editor shows them."""
    end: float
    doubt: float
    doubtful_words: str
    text: str


def doubt(words: Sequence[Word]) -> float:
    """The share of these words that their confidences expect to be wrong."""
    return round(1 - fmean(word.confidence for word in words), 3)


def doubtful_words(words: Sequence[Word]) -> str:
    return " ".join(f"{word.text}?" for word in words if word.confidence < DOUBTFUL)


def sheet_text(path: Path, turns: Sequence[FilledTurn], files: Collection[str]) -> str:
    """The sheet with these turns of `files`. The rows that `path` has for other files stay."""
    earlier = []
    with suppress(WerflowError, KeyError, ValueError):  # no sheet yet, or one replaced by force
        earlier = [
            FilledTurn(
                row["file"],
                row["tier"],
                float(row["start"]),
                float(row["end"]),
                float(row["doubt"]),
                row["doubtful_words"],
                row["text"],
            )
            for row in read_csv(io.StringIO(read_text(path)))
            if row["file"] not in files
        ]
    rows = sorted([*earlier, *turns], key=lambda turn: (-turn.doubt, turn.file, turn.start))
    return csv_text([FilledTurn._fields, *rows])
