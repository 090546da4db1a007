"""Where in its recording each row of a manifest lies. Toolkits count in seconds or in samples."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from werflow.common.errors import Problems, WerflowError
from werflow.corpus import audio
from werflow.corpus.sheets import Row
from werflow_runtime.audio import OVERSHOOT

FEWEST_SAMPLES = 240  # the shortest utterance at 8 kHz; as seconds, longer than nearly any
_TIMES = ("start", "end", "stop", "duration")
_CLOCK = re.compile(r"(?:([0-9]+):)?([0-9]+):([0-9]+(?:\.[0-9]*)?)")
_DECIMAL_COMMA = re.compile(r"(0|[0-9:]{4,}),[0-9]+|[0-9]+,([0-9]{1,2}|[0-9]{4,})")

Span = tuple[float, float]


class _Given(NamedTuple):
    path: str
    start: float
    end: float
    """-1 for the recording's end."""
    duration: float


def _number(cell: str, decimal_comma: bool) -> float:
    text = cell.replace(",", ".") if decimal_comma else cell
    if ":" in text and (clock := _CLOCK.fullmatch(text)):
        return 3600 * float(clock[1] or 0) + 60 * float(clock[2]) + float(clock[3])
    with suppress(ValueError):
        if math.isfinite(value := float(text)):
            return value
    raise WerflowError(f"{cell!r} is no time. Write seconds, as in 1234.5 or 20:34.5.")


def _given(row: Row, decimal_comma: bool) -> _Given | None:
    start, end, stop, duration = (
        _number(cell, decimal_comma) if (cell := row.get(role)) else None for role in _TIMES
    )
    if end is None and stop is not None:
        end = -1 if stop == start else stop  # as SpeechBrain reads it
    if start is None and end is None:
        return None
    if start is None and "start" in row:
        raise WerflowError("there is an end but no start. Fill it in.")
    start = start or 0
    if end is None:
        end = start + duration if duration else -1
    if start < 0 or (end <= start and end != -1):
        raise WerflowError(f"an utterance cannot run from {start:g} to {end:g}.")
    return _Given(row["path"], start, end, duration or 0)


def _unit(given: Sequence[_Given], named_stop: bool) -> float | None:
    """How many of the manifest's units make a second. None if they are samples."""
    longest = max(given, key=lambda each: each.end - each.start)
    length = longest.end - longest.start
    if length < FEWEST_SAMPLES or any(each.start % 1 or each.end % 1 for each in given):
        return 1
    if not longest.duration:
        return None if named_stop else 1
    ratio = length / longest.duration
    if math.isclose(ratio, 1000, rel_tol=0.01):
        return 1000
    return None if ratio > 2 else 1


def _rates(given: Sequence[_Given | None]) -> list[float]:
    """Each row's sample rate. A file is not opened if its row's duration confirms the last rate."""

    @cache
    def rate_of(path: str) -> float:
        with suppress(WerflowError), audio.opened(path) as sound:
            return sound.rate
        return math.inf  # the survey of the audio will say what is wrong with it

    rates, rate = [], math.inf
    for each in given:
        if each and not math.isclose(each.end - each.start, each.duration * rate, rel_tol=0.01):
            rate = rate_of(each.path)
        rates.append(rate)
    return rates


def _already_cut(paths: Sequence[str], spans: Sequence[Span | None]) -> bool:
    """Whether each row has a clip of its own, and the times tell only where that was cut from."""
    timed = [(span, path) for span, path in zip(spans, paths, strict=True) if span]
    (start, end), path = max(timed)
    if not start or len(set(paths)) < len(paths):
        return False
    with suppress(WerflowError):
        seconds = audio.probe(path).seconds
        return end > seconds + OVERSHOOT and abs(end - start - seconds) < OVERSHOOT
    return False


def read_spans(rows: Sequence[tuple[str, Row]], problems: Problems) -> list[Span | None]:
    """Each row's start and end in seconds, if it has them. The rows' paths can be opened."""
    if not any("start" in row or "stop" in row for _, row in rows):
        return [None] * len(rows)
    # 1,350 alone could be thousands. 0,5 anywhere shows that it is not.
    cells = (row.get(role, "") for _, row in rows for role in _TIMES)
    decimal_comma = any("," in cell and _DECIMAL_COMMA.fullmatch(cell) for cell in cells)
    given: list[_Given | None] = []
    for place, row in rows:
        try:
            given.append(_given(row, decimal_comma))
        except WerflowError as error:
            given.append(None)
            problems.error(f"{place}: {error}", f"{place.rpartition(':')[0]} times")
    if not any(given):
        return [None] * len(rows)
    unit = _unit(list(filter(None, given)), any("stop" in row for _, row in rows))
    spans = [
        (each.start / rate, each.end / rate if each.end > 0 else -1) if each else None
        for each, rate in zip(given, [unit] * len(given) if unit else _rates(given), strict=True)
    ]
    return [None] * len(rows) if _already_cut([row["path"] for _, row in rows], spans) else spans
