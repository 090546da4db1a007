"""Praat's TextGrid files."""

import zlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from praatio import textgrid

from werflow.common.files import replacing

DIGITS = 4  # of a second
LONGEST_NAME = 220  # bytes


class Interval(NamedTuple):
    start: float
    end: float
    label: str


def file_stem(recording: str) -> str:
    """A name that stays in its folder, fits the file system, and is no other recording's.

    >>> file_stem("día 1/a")
    'día 1%2Fa'
    """
    stem = "".join(quote(c, safe="") if c in "%/\0" else c for c in recording)
    if len(spelt := stem.encode()) <= LONGEST_NAME:
        return stem
    return f"{spelt[:LONGEST_NAME].decode(errors='ignore')}%{zlib.crc32(spelt):08x}"


def textgrid_name(recording: str) -> str:
    return f"{file_stem(recording)}.TextGrid"


def speaker_tiers(
    turns: Iterable[tuple[str, Mapping[str, Iterable[Interval]]]],
) -> dict[str, list[Interval]]:
    """Speakers may talk at once, so several get tiers of their own, named as MFA names them."""
    speakers: dict[str, dict[str, list[Interval]]] = {}
    for speaker, tiers in turns:
        for tier, intervals in tiers.items():
            speakers.setdefault(speaker, {}).setdefault(tier, []).extend(intervals)
    return {
        f"{speaker} - {tier}" if speaker and len(speakers) > 1 else tier: intervals
        for speaker, tiers in sorted(speakers.items())
        for tier, intervals in tiers.items()
    }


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
    with replacing(path) as scratch:
        grid.save(str(scratch), format="long_textgrid", includeBlankSpaces=True)
