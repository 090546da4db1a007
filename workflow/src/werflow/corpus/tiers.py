"""From an annotation file's tiers, whatever its format, to a recording's turns of speech."""

import re
import shlex
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from werflow.common.errors import Message, WerflowError, suggest
from werflow.common.files import nfc
from werflow.corpus.manifest import as_id
from werflow.corpus.text import UNCHOSEN_TIERS, single_spaced
from werflow_runtime.segments import Segment, Span

_WORDS = re.compile(r"(?:(.*) - )?words?", re.I)
_PHONES = re.compile(r"(.* - )?phon(e|eme)s?", re.I)
_NOT_SPEECH = re.compile(r"notes?|comments?|translations?|gloss(es)?", re.I)
_PAUSES = ("sil", "sp", "<eps>")
_SHORTEST_WORD = 0.2  # seconds. A shorter gap between two marked words hides no other.
_SAME_BOUNDARY = 0.5  # seconds, at most, and a fifth of the interval
_SAME_SPEECH = 0.7  # of the time that either of two tiers marks, which both mark


class Tier(NamedTuple):
    """A named row of an annotation file."""

    name: str
    intervals: list[Segment]
    """Those that have a label, as `interval` makes them."""
    seconds: float = 0
    """The length of what was annotated, if the file says."""


def interval(label: str, span: Span, place: str) -> Segment:
    """A labelled span, which has no id, speaker or audio until it becomes a turn."""
    return Segment("", "", single_spaced(label), span=span, place=place)


def _spans(*tiers: Tier) -> list[Span]:
    return sorted(marked.span for tier in tiers for marked in tier.intervals if marked.span)


def _covered(*tiers: Tier) -> float:
    """The seconds that any of these tiers marks."""
    seconds = reached = 0.0
    for start, end in _spans(*tiers):
        seconds, reached = seconds + max(end - max(start, reached), 0), max(end, reached)
    return seconds


def _follows(tier: Tier, other: Tier) -> bool:
    """Whether most of a tier's intervals start and end about where some of the other's do."""
    starts, ends = map(sorted, zip(*_spans(other), strict=True))

    def near(time: float, times: Sequence[float], length: float) -> bool:
        within = min(_SAME_BOUNDARY, length / 5)
        return bisect_left(times, time - within) < bisect_left(times, time + within)

    matches = [near(a, starts, b - a) and near(b, ends, b - a) for a, b in _spans(tier)]
    return 2 * sum(matches) > len(matches)


def _mark_the_same_speech(tier: Tier, other: Tier) -> bool:
    """Whether one is a translation or an analysis of the other, however that is divided."""
    either = _covered(tier, other)
    both = _covered(tier) + _covered(other) - either
    return both > _SAME_SPEECH * either or _follows(tier, other) or _follows(other, tier)


def _choice(path: Path, tier: str, other: str, names: Iterable[str]) -> Message:
    kind, at, _ = tier.partition("@")  # ELAN's habit: tx@Ann, ft@Ann
    pattern = f"{kind}@*" if at else tier
    return (
        f"{path}: tiers {tier!r} and {other!r} mark the same speech, so they are not two speakers. "
        f"Of {', '.join(map(repr, names))}, choose those that hold what is said, by name or "
        f"pattern: `--tiers {shlex.quote(pattern)}`, or a dataset's `tiers: [{pattern!r}]`."
    )


def _check_apart(tiers: Sequence[Tier], patterns: Sequence[str], path: Path) -> None:
    """Raise if two tiers cannot both be speakers, unless the user has named both."""
    for tier, other in combinations(tiers, 2):
        if not {tier.name, other.name} <= set(patterns) and _mark_the_same_speech(tier, other):
            names = (tier.name for tier in tiers)
            raise WerflowError(_choice(path, tier.name, other.name, names), kind=UNCHOSEN_TIERS)


def _chosen(tiers: Sequence[Tier], patterns: Sequence[str], path: Path) -> list[Tier]:
    """The tiers that match a pattern. With none, all but phones, notes and translations."""
    if not patterns:
        return [t for t in tiers if not (_PHONES.fullmatch(t[0]) or _NOT_SPEECH.fullmatch(t[0]))]
    chosen = [t for t in tiers if any(t.name == p or fnmatchcase(t.name, p) for p in patterns)]
    if tiers and not chosen:
        known = suggest(patterns[0], (tier.name for tier in tiers))
        raise WerflowError(f"{path}: no tier with text is named {patterns[0]!r}.{known}")
    return chosen


def _phrases(words: Tier) -> Tier:
    """A tier of single words as a tier of their unbroken runs, named after its speaker."""
    runs: list[Segment] = []
    for word in (word for word in words.intervals if word.text not in _PAUSES):
        if runs and word.start - _end(runs[-1]) < _SHORTEST_WORD:
            runs[-1].text = f"{runs[-1].text} {word.text}"
            runs[-1].span = runs[-1].start, _end(word)
        else:
            runs.append(replace(word))
    return Tier(words.name.rpartition(" - ")[0] or words.name, runs)


def _end(marked: Segment) -> float:
    return marked.span[1] if marked.span else 0.0


def _holds_every_word(words: Tier, tiers: Sequence[Tier]) -> bool:
    """Whether a tier of words is a whole transcript, and not only some items that were marked.

    An aligner either labels its pauses, or leaves them blank and writes a tier of phones too.
    """
    aligned = any(_PHONES.fullmatch(tier.name) for tier in tiers)
    unmarked = words.seconds - _covered(words)
    return unmarked < (words.seconds / 2 if aligned else _SHORTEST_WORD)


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

    Tiers of single words count only if there are no others. One that an aligner wrote is a
    transcript of the whole recording.
    """
    patterns = list(map(nfc, patterns))
    tiers = [tier._replace(name=nfc(tier.name)) for tier in tiers if tier.intervals]
    chosen = _chosen(tiers, patterns, path)
    if spoken := [tier for tier in chosen if not _WORDS.fullmatch(tier.name)]:
        _check_apart(spoken, patterns, path)
    else:
        spoken = [tier for tier in map(_phrases, chosen) if tier.intervals]
        if not spoken or (len(chosen) == 1 and _holds_every_word(chosen[0], tiers)):
            text = " ".join(str(run.text) for tier in spoken for run in tier.intervals)
            return [replace(recording, text=text, place=f"{path}:1")]
    # A lone tier's name is more likely "sentence" than a person's, unless it is like tx@Ann.
    return [
        _turn(recording, marked, as_id(name) if spoken[1:] or "@" in name else "", position)
        for position, (name, intervals, _) in enumerate(spoken)
        for marked in intervals
    ]
