"""Words with times as Praat's TextGrid files."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from praatio.utilities.textgrid_io import getTextgridAsStr

from werflow_runtime.segments import Word

DIGITS = 4  # of a second

Tiers = Mapping[str, Iterable[Word]]
"""Each tier's labelled intervals, by the tier's name."""


class Turn(NamedTuple):
    """What one segment adds to its recording's TextGrid."""

    input_tier: int
    """The position of its tier in the annotation file that it was read from."""
    speaker: str
    """Empty where nobody is named."""
    channel: int
    tiers: Tiers


def speaker_tiers(turns: Sequence[Turn]) -> Tiers:
    """The tiers of all turns, in the order of the input's tiers, and else of the speakers' names.

    Speakers may talk at once, so several get tiers of their own, named as MFA names them. Where
    nobody is named, each channel is a speaker.
    """
    speakers: dict[str, dict[str, list[Word]]] = {}
    several_channels = len({turn.channel for turn in turns}) > 1
    for turn in sorted(turns, key=lambda turn: (turn.input_tier, turn.speaker, turn.channel)):
        speaker = turn.speaker or (f"channel {turn.channel}" if several_channels else "")
        for tier, words in turn.tiers.items():
            speakers.setdefault(speaker, {}).setdefault(tier, []).extend(words)
    return {
        f"{speaker} - {tier}" if speaker and len(speakers) > 1 else tier: words
        for speaker, tiers in speakers.items()
        for tier, words in tiers.items()
    }


def _disjoint(words: Iterable[Word], seconds: float) -> Iterator[tuple[float, float, str]]:
    """Intervals with no overlap, none empty and none past the end, all of which Praat refuses."""
    reached = 0.0
    for word in sorted(words, key=lambda word: (word.start, word.end)):
        start, end = max(round(word.start, DIGITS), reached), min(round(word.end, DIGITS), seconds)
        if start < end:
            yield float(start), float(end), word.text
            reached = end


def textgrid(tiers: Tiers, seconds: float) -> str:
    """The text of a TextGrid. Gaps become blank intervals, so each tier covers the recording."""
    span = {"xmin": 0.0, "xmax": float(seconds)}
    described = [
        {"class": "IntervalTier", "name": name, "entries": list(_disjoint(words, seconds)), **span}
        for name, words in tiers.items()
    ]
    return getTextgridAsStr({"tiers": described, **span}, "long_textgrid", includeBlankSpaces=True)
