"""Praat's TextGrid files."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from praatio import textgrid

DIGITS = 4  # of a second


class Interval(NamedTuple):
    start: float
    end: float
    label: str


def textgrid_name(recording: str) -> str:
    """
    >>> textgrid_name("día 1/a")
    'día 1%2Fa.TextGrid'
    """
    return "".join(quote(c, safe="") if c in "%/\0" else c for c in recording) + ".TextGrid"


def _disjoint(intervals: Iterable[Interval], seconds: float) -> Iterator[Interval]:
    """Praat refuses a tier with an overlap, an empty interval, or one past the end."""
    reached = 0.0
    for start, end, label in sorted(intervals):
        start, end = max(round(start, DIGITS), reached), min(round(end, DIGITS), seconds)
        if start < end:
            yield Interval(start, end, label)
            reached = end


def write_textgrid(path: Path, tiers: Mapping[str, Iterable[Interval]], seconds: float) -> None:
    """Gaps become blank intervals, so that each tier covers the whole recording."""
    grid = textgrid.Textgrid(0, seconds)
    for name, intervals in tiers.items():
        grid.addTier(textgrid.IntervalTier(name, list(_disjoint(intervals, seconds)), 0, seconds))
    grid.save(str(path), format="long_textgrid", includeBlankSpaces=True)
