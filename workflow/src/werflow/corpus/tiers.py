"""From an annotation file's tiers, whatever its format, to a recording's turns of speech."""

import re
import shlex
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import combinations
from pathlib import Path

from werflow.common.errors import Message, WerflowError, suggest
from werflow.common.files import nfc
from werflow.corpus.drafts import ADDED, SPEECH_TIER, is_mark, with_statuses
from werflow.corpus.manifest import as_id
from werflow.corpus.text import UNCHOSEN_TIERS, single_spaced
from werflow.corpus.tier_roles import Tier, is_commentary, likely_speech
from werflow_runtime.segments import Segment, Span

_WORDS = re.compile(r"(?:(.*) - )?words?", re.I)
_PHONES = re.compile(r"(.* - )?phon(e|eme)s?", re.I)
_NOT_SPEECH = re.compile(r"notes?|comments?|translations?|gloss(es)?", re.I)
_PAUSES = ("sil", "sp", "<eps>")
_SHORTEST_WORD = 0.2  # seconds. A shorter gap between two marked words hides no other.
_SAMPLE = 40  # characters
_SAME_BOUNDARY = 0.5  # seconds, at most, and a fifth of the interval
_SAME_SPEECH = 0.7  # of the time that either of two tiers marks, which both mark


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


def describe_tier(tiers: Sequence[Tier]) -> Message:
    """A line for a tier, or for its namesakes in several files: minutes, and a sample of text."""
    turns = [turn for tier in tiers for turn in tier.intervals]
    labelled = [turn for turn in turns if turn.text]
    minutes, with_text = (sum(_end(t) - t.start for t in some) / 60 for some in (turns, labelled))
    kind = f" (type {tiers[0].type!r})" if tiers[0].type else ""
    sample = f", such as {str(labelled[0].text)[:_SAMPLE]!r}" if labelled else ""
    return f"{tiers[0].name!r}{kind}: {minutes:.1f} minutes, {with_text:.1f} with text{sample}"


def _choice(path: Path, tier: Tier, other: Tier, doubt: str, tiers: Iterable[Tier]) -> Message:
    kind, at, _ = tier.name.partition("@")  # ELAN's habit: tx@Ann, ft@Ann
    pattern = f"{kind}@*" if at else tier.name
    return (
        f"{path}: tiers {tier.name!r} and {other.name!r} {doubt}. Choose those that hold what is "
        f"said, by name, pattern or type: `--tiers {shlex.quote(pattern)}`, or a dataset's "
        f"`tiers: [{pattern!r}]`. There are:"
    ) + "".join(f"\n    {describe_tier([listed])}" for listed in tiers)


def _doubt(tier: Tier, other: Tier, chosen: bool) -> Message:
    """Why two tiers may not both be speakers. Empty if they are."""
    if _mark_the_same_speech(tier, other):
        return "mark the same speech, so they are not two speakers"
    if chosen or not (tier.participant or other.participant):
        return ""
    if tier.participant == other.participant:
        return "have the same participant, so they are not two speakers"
    return "" if tier.participant and other.participant else "do not both have a participant"


def _check_apart(
    spoken: Sequence[Tier], tiers: Sequence[Tier], patterns: Sequence[str], path: Path
) -> None:
    """Raise if two `spoken` tiers cannot both be speakers, unless the user has named both."""
    for tier, other in combinations((tier for tier in spoken if tier.intervals), 2):
        named = {tier.name, other.name} <= set(patterns)
        if not named and (doubt := _doubt(tier, other, bool(patterns))):
            raise WerflowError(_choice(path, tier, other, doubt, tiers), kind=UNCHOSEN_TIERS)


def _may_be_speech(tier: Tier) -> bool:
    if tier.type is not None:
        return not is_commentary(tier)
    return not (_PHONES.fullmatch(tier.name) or _NOT_SPEECH.fullmatch(tier.name))


def _matching(tiers: Sequence[Tier], pattern: str) -> list[Tier]:
    """The tiers of this name, or else those whose name or type fits it.

    Translations and notes are among the latter only if nothing else is.
    """
    fitting = [
        tier
        for tier in tiers
        if fnmatchcase(tier.name, pattern) or (tier.type and fnmatchcase(nfc(tier.type), pattern))
    ]
    named = [tier for tier in tiers if tier.name == pattern]
    return named or list(filter(_may_be_speech, fitting)) or fitting


def _chosen(tiers: Sequence[Tier], patterns: Sequence[str], path: Path) -> list[Tier]:
    """The tiers that match a pattern. With none, all but phones, notes and translations."""
    if not patterns:
        is_elan = any(tier.type is not None for tier in tiers)
        return likely_speech(tiers) if is_elan else list(filter(_may_be_speech, tiers))
    names = {tier.name for pattern in patterns for tier in _matching(tiers, pattern)}
    if any(tier.intervals for tier in tiers) and not names:
        known = suggest(patterns[0], (tier.name for tier in tiers))
        raise WerflowError(f"{path}: no tier with text is named {patterns[0]!r}.{known}")
    return [tier for tier in tiers if tier.name in names]


def is_of_words(tier: Tier) -> bool:
    """Whether it is a TextGrid's tier of single words."""
    return tier.type is None and bool(_WORDS.fullmatch(tier.name))


def speech_tiers(tiers: Sequence[Tier], patterns: Sequence[str], path: Path) -> list[Tier]:
    """The tiers that hold speech, blank ones too, with the `status` of each turn.

    werflow's own tiers of speech are always among them. Tiers of single words are only if no
    other has a turn.
    """
    patterns = list(map(nfc, patterns))
    tiers = [tier._replace(name=nfc(tier.name)) for tier in tiers]
    theirs = [tier for tier in tiers if not tier.name.startswith(ADDED)]
    spoken = _chosen(theirs, patterns, path)
    if any(tier.intervals and not is_of_words(tier) for tier in spoken):
        spoken = [tier for tier in spoken if not is_of_words(tier)]
        _check_apart(spoken, theirs, patterns, path)
    marks = [(t.name, mark) for t in tiers for mark in t.intervals if is_mark(t.name, mark)]
    marks.sort(key=lambda pair: pair[1].start)
    return [
        tier._replace(intervals=list(with_statuses(tier.intervals, tier.name, marks)))
        for tier in (*spoken, *(tier for tier in tiers if tier.name.startswith(SPEECH_TIER)))
    ]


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


def _speaker(tier: Tier, spoken: Sequence[Tier]) -> str:
    """A tier's speaker, who stays the same when other tiers are filled. Empty if it names none.

    A lone tier's name is more likely "sentence" than a person's, unless it is like tx@Ann. Speech
    that werflow found between one person's turns is taken for that person's.
    """
    theirs = [other for other in spoken if not other.name.startswith(ADDED)]
    if tier.name == SPEECH_TIER:
        return _speaker(theirs[0], theirs) if len(theirs) == 1 else ""
    if tier.participant and sum(other.participant == tier.participant for other in spoken) == 1:
        return as_id(tier.participant)
    # A TextGrid's blank tier has no turns until it is filled, while ELAN's has empty ones.
    marked = [t for t in theirs if t.type or any(not turn.status for turn in t.intervals)]
    is_alone = [other.name for other in marked or theirs] == [tier.name] and "@" not in tier.name
    return "" if is_alone else as_id(tier.name)


def turns(
    recording: Segment, tiers: Sequence[Tier], patterns: Sequence[str], path: Path
) -> list[Segment]:
    """A segment for each interval of the tiers that hold speech, each tier being a speaker.

    A tier of words that an aligner wrote is a transcript of the whole recording. A file with no
    turns gives the recording as one empty turn, unless it is a blank TextGrid, which says silence.
    """
    spoken = [tier for tier in speech_tiers(tiers, patterns, path) if tier.intervals]
    whole = replace(recording, place=f"{path}:1")
    if not spoken and any(tier.type or (patterns and tier.intervals) for tier in tiers):
        return [replace(whole, status="empty")]
    if all(map(is_of_words, spoken)):
        words, spoken = spoken, [tier for tier in map(_phrases, spoken) if tier.intervals]
        labelled = [tier for tier in tiers if tier.intervals]
        if not spoken or (len(words) == 1 and _holds_every_word(words[0], labelled)):
            text = " ".join(str(run.text) for tier in spoken for run in tier.intervals)
            return [replace(whole, text=text)]
    speakers = [_speaker(tier, spoken) for tier in spoken]
    return [
        _turn(recording, marked, speaker, position)
        for position, (tier, speaker) in enumerate(zip(spoken, speakers, strict=True))
        for marked in tier.intervals
    ]


def count_overlapping(turns: Iterable[Segment]) -> int:
    """How many turns start before an earlier one of their audio has ended."""
    count, reached = 0, dict[str | None, float]()
    for turn in sorted((turn for turn in turns if turn.span), key=lambda turn: turn.start):
        count += turn.start < reached.get(turn.audio, 0)
        reached[turn.audio] = max(_end(turn), reached.get(turn.audio, 0))
    return count
