"""Reading the tiers of Praat's TextGrid files."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from werflow.common.errors import WerflowError
from werflow.common.files import read_text
from werflow.corpus.tier_roles import Tier
from werflow.corpus.tiers import interval
from werflow_runtime.segments import Span

INTERVALS = "IntervalTier"
# The long and the short format have the same strings and numbers. All else is for the eye.
_VALUE = re.compile(r'"((?:[^"]|"")*)"|(?<!\S)(-?[0-9][0-9.eE+-]*)(?!\S)|![^\n]*')


def _values(text: str) -> Iterator[tuple[str, int]]:
    """Each string or number, with its line."""
    line, position = 1, 0
    for match in _VALUE.finditer(text):
        line, position = line + text.count("\n", position, match.start()), match.start()
        if match[0][0] != "!":
            yield match[2] or match[1].replace('""', '"'), line


class GridEntry(NamedTuple):
    """An interval, or a point, whose start is its end."""

    start: float
    end: float
    label: str
    line: int = 0

    @property
    def span(self) -> Span:
        """Its part of the recording, which has no time before 0."""
        return max(self.start, 0), self.end


class GridTier(NamedTuple):
    """A TextGrid's tier, with all that the file says of it."""

    kind: str
    name: str
    span: Span
    entries: list[GridEntry]


def parse_textgrid(path: Path) -> tuple[Span, list[GridTier]]:
    """The time that a TextGrid covers, and all of its tiers."""
    values, tiers = _values(read_text(path)), []
    try:
        (_, _), (kind, _), (first, _), (last, _), (count, _) = islice(values, 5)
        for _ in range(int(count) if kind == "TextGrid" else int(kind)):
            (kind, _), (name, _), (start, _), (end, _), (size, _) = islice(values, 5)
            tiers.append(GridTier(kind, name, (float(start), float(end)), []))
            for _ in range(int(size)):
                start, _ = next(values)
                end, _ = next(values) if kind == INTERVALS else (start, 0)
                tiers[-1].entries.append(GridEntry(float(start), float(end), *next(values)))
        return (float(first), float(last)), tiers
    except (ValueError, StopIteration):
        raise WerflowError(
            f"{path}: not a TextGrid, or one that is cut short. Save it from Praat as a text file."
        ) from None


def read_textgrid(path: Path) -> list[Tier]:
    """The interval tiers in the file's order, without their blank intervals."""
    return [
        Tier(
            name.strip(),
            [interval(e.label, e.span, f"{path}:{e.line}") for e in entries if e.label.strip()],
            seconds,
        )
        for kind, name, (_, seconds), entries in parse_textgrid(path)[1]
        if kind == INTERVALS
    ]
