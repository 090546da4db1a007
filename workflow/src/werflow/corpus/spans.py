"""Where in its recording each row of a manifest lies. Times may be in seconds, ms or samples."""

import math
import re
from bisect import bisect_right
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from werflow.common.errors import Problems, WerflowError
from werflow.corpus import audio
from werflow.corpus.columns import TIME_ALIASES, UNITS, name_words
from werflow.corpus.sheets import OTHER, Row
from werflow_runtime.audio import OVERSHOOT
from werflow_runtime.segments import Span

FEWEST_SAMPLES = 240  # the shortest utterance at 8 kHz; as seconds, longer than nearly any
LONGEST_USUAL = 60  # seconds of an utterance
_CLOCK = re.compile(r"(?:([0-9]+):)?([0-9]+):([0-9]+(?:[.,][0-9]*)?)")
_DECIMAL_COMMA = re.compile(r"(0|[0-9]{4,}),[0-9]+|[0-9]+,([0-9]{1,2}|[0-9]{4,})")
_WITH_UNIT = re.compile(r"(.*?[0-9])\s*([a-z]+)\.?", re.I)
_RANGE = re.compile(r"[0-9:.,]*[:.,][0-9]+\s*(-+>?|\u2013)\s*[0-9].*")

Rows = Sequence[tuple[str, Row]]
"""Each with its `file:line`."""


class _Times(NamedTuple):
    """A row's times in seconds, or as bare numbers whose unit is still to be found."""

    path: str
    start: float
    end: float
    """-1 if the row gives none."""
    duration: float
    settled: bool
    """Whether the row says what unit they are in."""


def _rate(path: str) -> float:
    with suppress(WerflowError), audio.opened(path) as sound:
        return sound.rate
    return math.inf  # the survey of the audio will say what is wrong with it


def _seconds(path: str) -> float:
    """A recording's length. NaN, for which no comparison holds, if it cannot be read."""
    with suppress(WerflowError):
        with audio.opened(path) as sound:
            stated = sound.stated_seconds()
        return stated or audio.probe(path).seconds
    return math.nan


def _number(cell: str, decimal_comma: bool) -> tuple[float, float | None]:
    """A cell's value, and its unit's entry in `UNITS` if it has one."""
    if ":" in cell and (clock := _CLOCK.fullmatch(cell)):
        minutes = 60 * float(clock[1] or 0) + float(clock[2])
        return 60 * minutes + float(clock[3].replace(",", ".")), 1
    text, unit = cell, None
    if (match := _WITH_UNIT.fullmatch(cell)) and match[2].lower() in UNITS:
        text, unit = match[1], UNITS[match[2].lower()]
    if unit in (0, 1000) and re.fullmatch(r"[1-9][0-9]{0,2}([,. ][0-9]{3})+", text):
        if "." in text or decimal_comma:
            raise WerflowError(f"{cell!r} may have thousands or decimals. Remove the separator.")
        text = re.sub("[, ]", "", text)
    with suppress(ValueError):
        if math.isfinite(value := float(text.replace(",", ".") if decimal_comma else text)):
            return value, unit
    raise WerflowError(f"{cell!r} is no time. Write seconds, as in 1234.5 or 20:34.5.")


def _times(row: Row, decimal_comma: bool, rate_of: Callable[[str], float]) -> _Times | None:
    numbers = {role: _number(row[role], decimal_comma) for role in TIME_ALIASES if row.get(role)}
    if any(unit == 0 for _, unit in numbers.values()) and rate_of(row["path"]) == math.inf:
        return None
    # A unit that only one of the start and the end names is the other's too.
    named = [u for role, (_, u) in numbers.items() if u is not None and role != "duration"]
    values = {}
    for role, (value, unit) in numbers.items():
        if unit is None:
            unit = named[0] if named and role != "duration" else 1
        values[role] = value / (unit or rate_of(row["path"])) if value != -1 else -1
    start, end, stop, duration = map(values.get, TIME_ALIASES)
    if end is None and stop is not None:
        end = -1 if stop == start else stop  # as SpeechBrain reads it
    if start is None and end is None:
        return None
    if start is None and "start" in row:
        raise WerflowError("there is an end but no start. Fill it in.")
    if start is None:
        start = max(end - duration, 0) if end and duration else 0
    if end is None:
        if duration and named and named[0] != 1 and numbers["duration"][1] is None:
            raise WerflowError("the start has a unit and the duration none. Add it to the header.")
        end = start + duration if duration else -1
    if start < 0 or (end <= start and end != -1):
        raise WerflowError(f"an utterance cannot run from {start:g} to {end:g}.")
    return _Times(row["path"], start, end, duration or 0, bool(named))


def _unit(given: Sequence[_Times], named_stop: bool, file: str) -> float | None:
    """How many of the manifest's units make a second. None if they are samples."""
    longest = max(given, key=lambda times: times.end - times.start)
    length = longest.end - longest.start
    if length < FEWEST_SAMPLES or any(t.settled or t.start % 1 or t.end % 1 for t in given):
        return 1
    ratio = length / longest.duration if longest.duration else 0
    if math.isclose(ratio, 1000, rel_tol=0.01):
        return 1000
    if ratio > 2:
        return None
    last = max(given, key=lambda times: times.end)
    seconds = _seconds(last.path) + OVERSHOOT
    may_be_ms = length / 1000 <= LONGEST_USUAL and last.end / 1000 <= seconds
    if named_stop and not ratio and not may_be_ms:
        return None  # as SpeechBrain has them
    is_whole_clip = abs(last.end - last.start - seconds) <= 2 * OVERSHOOT
    if (length > seconds or (may_be_ms and last.end > seconds)) and not is_whole_clip:
        raise WerflowError(
            f"{file}: the times cannot be seconds, since {last.path} ends before {last.end:g}. "
            "Name their unit in the header, as in `start (ms)` or `start (samples)`."
        )
    return 1


def _rates(given: Sequence[_Times | None], rate_of: Callable[[str], float]) -> list[float]:
    """Each row's sample rate. A file is not opened if its row's duration confirms the last rate."""
    rates, rate = [], math.inf
    for times in given:
        if times and not math.isclose(times.end - times.start, times.duration * rate, rel_tol=0.01):
            rate = rate_of(times.path)
        rates.append(rate)
    return rates


def _already_cut(paths: Sequence[str], spans: Sequence[Span | None]) -> bool:
    """Whether each row has a clip of its own, and the times tell only where that was cut from."""
    timed = [(span, path) for span, path in zip(spans, paths, strict=True) if span]
    (start, end), path = max(timed)
    if not start or len(set(paths)) < len(paths):
        return False
    seconds = _seconds(path)
    return end > seconds + OVERSHOOT and abs(end - start - seconds) < OVERSHOOT


def _unnamed_times(rows: Sequence[Row]) -> list[str]:
    """The keys of columns that have no role, and yet seem to say where the rows lie."""
    others = [k for k in rows[0] if k.startswith(OTHER) and all(k in row for row in rows[:100])]
    if not others:
        return []
    sample, shared = rows[:100], len({row["path"] for row in rows}) < len(rows)
    values: dict[str, list[float]] = {}
    for key in ("start", *others, "end"):
        with suppress(WerflowError, KeyError):
            values[key] = [_number(row[key], True)[0] for row in sample]
    # Counts, such as votes, are whole and small.
    fine = {k for k in values if any(not row[k].isdecimal() for row in sample)}
    pairs = [("start", key) for key in others] + [(key, "end") for key in others]
    for first, second in [*pairs, *pairwise(others)]:
        if first not in values or second not in values:
            continue
        lengths = [b - a for a, b in zip(values[first], values[second], strict=True)]
        unit = 1 if fine & {first, second} else 1000 if min(lengths) >= FEWEST_SAMPLES else 0
        named = not {"start", "begin", "onset"}.isdisjoint(name_words(first))
        ends = zip(values[second][:3], sample, strict=False)
        fits = unit and all(b / unit <= _seconds(r["path"]) + OVERSHOOT for b, r in ends)
        if min(lengths) > 0 and (shared or named or fits):
            return [key for key in (first, second) if key in others]
    lone = (key for key in others if _RANGE.fullmatch(rows[0][key]) or (shared and key in fine))
    return [key for key in lone if "start" not in rows[0] or "length" in name_words(key)][:1]


def _check_no_times_are_missed(rows: Sequence[Row], file: str) -> None:
    if keys := _unnamed_times(rows):
        names = " and ".join(repr(key.removeprefix(OTHER)) for key in keys)
        raise WerflowError(
            f"{file}: there seem to be times under {names}. Give each row's in columns named "
            "`start` and `end` (or `duration`). If these are no times, remove them."
        )
    several = len({row["path"] for row in rows}) < len(rows)
    if several and not {"start", "duration"} & rows[0].keys() and rows[0].get("end"):
        raise WerflowError(f"{file}: rows share a recording and have only an end. Add `start`.")


def _until_the_next(paths: Sequence[str], spans: Sequence[Span | None]) -> list[Span | None]:
    """Spans that end where the next one in their recording starts."""
    starts: dict[str, list[float]] = {}
    for span, path in sorted((s, p) for s, p in zip(spans, paths, strict=True) if s):
        starts.setdefault(path, []).append(span[0])

    def end(path: str, start: float) -> float:
        following = bisect_right(starts[path], start)
        return starts[path][following] if following < len(starts[path]) else -1

    return [span and (span[0], end(path, span[0])) for span, path in zip(spans, paths, strict=True)]


def read_spans(rows: Rows, problems: Problems) -> list[Span | None]:
    """Each row's start and end in seconds, if it has them. The rows' paths can be opened."""
    if not rows:
        return []
    file, paths = rows[0][0].rpartition(":")[0], [row["path"] for _, row in rows]
    _check_no_times_are_missed([row for _, row in rows], file)
    roles = {role for _, row in rows for role in TIME_ALIASES if role in row}
    if roles <= {"duration"}:
        return [None] * len(rows)
    # 1,350 alone could be thousands. 0,5 anywhere shows that it is not.
    cells = (row.get(role, "").partition(" ")[0] for _, row in rows for role in roles)
    decimal_comma = any("," in cell and _DECIMAL_COMMA.fullmatch(cell) for cell in cells)
    given: list[_Times | None] = []
    rate_of = cache(_rate)
    for place, row in rows:
        try:
            given.append(_times(row, decimal_comma, rate_of))
        except WerflowError as error:
            given.append(None)
            problems.error(f"{place}: {error}", f"{file} times")
    if not any(given):
        return [None] * len(rows)
    unit = _unit(list(filter(None, given)), "stop" in roles, file)
    rates = [unit] * len(given) if unit else _rates(given, rate_of)
    spans = [
        (times.start / rate, times.end / rate if times.end > 0 else -1) if times else None
        for times, rate in zip(given, rates, strict=True)
    ]
    if roles == {"start"}:
        return _until_the_next(paths, spans)
    return [None] * len(rows) if _already_cut(paths, spans) else spans
