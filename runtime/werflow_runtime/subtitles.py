"""Timed words as the cues of SRT and WebVTT files."""

import html
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from werflow_runtime.scripts import columns, join_words
from werflow_runtime.segments import Word

LINE = 42  # columns, and a cue has two lines
LONGEST = 7.0  # seconds
PAUSE = 0.8  # seconds of silence that no cue stays up for
SHORTEST = 0.01


class Cue(NamedTuple):
    """One subtitle: its times and its text."""

    start: float
    end: float
    text: str


def _lines(words: Sequence[Word]) -> list[str]:
    """The words in lines that are as full as `LINE` allows. No word is broken."""
    lines: list[str] = []
    for word in words:
        if lines and columns(longer := join_words([lines[-1], word.text])) <= LINE:
            lines[-1] = longer
        else:
            lines.append(word.text)
    return lines


def _fitted(words: Sequence[Word]) -> Iterator[Sequence[Word]]:
    """The words halved until they fit a subtitle: at a pause, or else near the middle."""
    if len(words) == 1 or (words[-1].end - words[0].start <= LONGEST and len(_lines(words)) <= 2):
        yield words
        return

    def merit(n: int) -> float:
        return (words[n].start - words[n - 1].end + 0.05) * n * (len(words) - n)

    cut = max(range(1, len(words)), key=merit)
    yield from _fitted(words[:cut])
    yield from _fitted(words[cut:])


def cue_words(words: Sequence[Word]) -> Iterator[Sequence[Word]]:
    """The words of each cue, broken at pauses and wherever a cue would be too long."""
    breaks = [n for n in range(1, len(words)) if words[n].start - words[n - 1].end >= PAUSE]
    for first, last in pairwise([0, *breaks, len(words)] if words else []):
        yield from _fitted(words[first:last])


def cues(words: Sequence[Word]) -> Iterator[Cue]:
    """Timed words as subtitles."""
    for shown in cue_words(words):
        end = max(shown[-1].end, shown[0].start + SHORTEST)
        yield Cue(shown[0].start, end, "\n".join(_lines(shown)))


def _times(cue: Cue, point: str) -> str:
    """A cue's line of times, with `point` before the milliseconds.

    >>> _times(Cue(59.9996, 3725.04, ""), ",")
    '00:01:00,000 --> 01:02:05,040'
    """
    return " --> ".join(
        f"{ms // 3_600_000:02}:{ms // 60_000 % 60:02}:{ms // 1000 % 60:02}{point}{ms % 1000:03}"
        for ms in (round(1000 * cue.start), round(1000 * cue.end))
    )


def srt(shown: Sequence[Cue]) -> str:
    """The text of an SRT file. It has no escapes, so what looks like a tag gets a look-alike."""
    harmless = str.maketrans("<>", "‹›")
    return "".join(
        f"{number}\n{_times(cue, ',')}\n{cue.text.translate(harmless)}\n\n"
        for number, cue in enumerate(shown, 1)
    )


def vtt(shown: Sequence[Cue]) -> str:
    blocks = (f"{_times(cue, '.')}\n{html.escape(cue.text, quote=False)}\n\n" for cue in shown)
    return "WEBVTT\n\n" + "".join(blocks)
