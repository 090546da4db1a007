"""From an annotation file's tiers, whatever its format, to a recording's turns of speech."""

import re
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from werflow.common.errors import WerflowError, suggest
from werflow.corpus.manifest import as_id
from werflow.corpus.text import single_spaced
from werflow_runtime.segments import Segment, Span

_WORDS = re.compile(r"(.* - )?words?", re.I)
_PHONES = re.compile(r"(.* - )?phon(e|eme)s?", re.I)
_NOT_SPEECH = re.compile(r"notes?|comments?|translations?|gloss(es)?", re.I)
_PAUSES = ("", "sil", "sp", "<eps>")


class Tier(NamedTuple):
    """A named row of an annotation file."""

    name: str
    intervals: list[Segment]
    """Those that have a label, as `interval` makes them."""


def interval(label: str, span: Span, place: str) -> Segment:
    """A labelled span, which has no id, speaker or audio until it becomes a turn."""
    return Segment("", "", single_spaced(label), span=span, place=place)


def _check_apart(tiers: Sequence[Tier], path: Path) -> None:
    for (name, turns), (other, others) in combinations(tiers, 2):
        same = {turn.span for turn in turns} & {turn.span for turn in others}
        if 2 * len(same) > min(len(turns), len(others)):
            raise WerflowError(
                f"{path}: tiers {name!r} and {other!r} mark the same times, so they are not two "
                f"speakers. Name those that hold speech in the dataset's `tiers: [{name}]`."
            )


def _chosen(tiers: Sequence[Tier], patterns: Sequence[str], path: Path) -> list[Tier]:
    """The tiers that match a pattern. With none, all but phones, notes and translations."""
    if not patterns:
        return [t for t in tiers if not (_PHONES.fullmatch(t[0]) or _NOT_SPEECH.fullmatch(t[0]))]
    chosen = [t for t in tiers if any(t.name == p or fnmatchcase(t.name, p) for p in patterns)]
    if tiers and not chosen:
        known = suggest(patterns[0], (tier.name for tier in tiers))
        raise WerflowError(f"{path}: no tier with text is named {patterns[0]!r}.{known}")
    return chosen


def _turn(recording: Segment, marked: Segment, speaker: str, tier: int) -> Segment:
    parts = [recording.id, speaker, f"{round(marked.start * 1000):08}"]
    return replace(
        marked,
        id="-".join(filter(None, parts)),
        speaker=speaker or recording.speaker,
        audio=recording.audio,
        recording=recording.id,
        tier=tier,
    )


def turns(
    recording: Segment, tiers: Sequence[Tier], patterns: Sequence[str], path: Path
) -> list[Segment]:
    """A segment for each interval of the tiers that hold speech, each tier being a speaker.

    A tier of single words, as an aligner writes it, is one transcript for the whole recording.
    """
    chosen = _chosen([tier for tier in tiers if tier.intervals], patterns, path)
    if not (spoken := [tier for tier in chosen if not _WORDS.fullmatch(tier.name)]):
        words = sorted((word.start, str(word.text)) for tier in chosen for word in tier.intervals)
        text = " ".join(word for _, word in words if word not in _PAUSES)
        return [replace(recording, text=text, place=f"{path}:1")]
    if not patterns:
        _check_apart(spoken, path)
    # A lone tier's name is more likely "sentence" than a person's.
    return [
        _turn(recording, marked, as_id(tier.name) if len(spoken) > 1 else "", position)
        for position, tier in enumerate(spoken)
        for marked in tier.intervals
    ]
