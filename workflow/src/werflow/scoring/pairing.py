"""Pairing each part of a reference with what a system wrote for it: by id, time or recording."""

import math
import os
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate, zip_longest
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from werflow.common.errors import Problems, WerflowError
from werflow.corpus.audio import AUDIO_ENDINGS
from werflow.corpus.manifest import as_id
from werflow.scoring.entries import TextEntry, Texts
from werflow.scoring.sclite import IGNORED

LEEWAY = 1.25  # times the errors of one whole text, which parts that correspond may have
_CHANNEL_NUMBERS = {"A": "1", "B": "2"}


class TextPair(NamedTuple):
    """A part of the reference that is aligned by itself, and the system's text for it."""

    reference: TextEntry
    hypothesis: str


def _by_recording(entries: Iterable[TextEntry]) -> dict[str, list[TextEntry]]:
    recordings: dict[str, list[TextEntry]] = {}
    for entry in entries:
        recordings.setdefault(entry.recording, []).append(entry)
    return recordings


def _in_time(entries: Iterable[TextEntry]) -> list[TextEntry]:
    return sorted(entries, key=lambda entry: entry.start)


def _joined(entries: Iterable[TextEntry]) -> str:
    return " ".join(entry.text for entry in _in_time(entries))


def spellings(name: str) -> list[str]:
    """An id or a path as tools write it: whole, without its audio ending, and as a bare name."""
    bare = os.path.splitext(name)[0] if name.lower().endswith(AUDIO_ENDINGS) else name
    return list(map(as_id, (name, bare, bare.replace("/", " "), re.split(r"[/\\]", bare)[-1])))


def renamed(hypothesis: Texts, reference: Texts) -> list[TextEntry]:
    """A system's entries under the reference's names, where it has a.wav or clips/a.wav for a."""
    known = {name for entry in reference.entries for name in (entry.id, entry.recording)}
    recordings = _by_recording(reference.entries)
    given = {entry.recording: entry.audio for entry in hypothesis.entries}
    if len(recordings) == len(given) == 1 and (reference.unnamed or hypothesis.unnamed):
        return [entry._replace(recording=min(recordings)) for entry in hypothesis.entries]
    if not (unknown := given.keys() - known):
        return hypothesis.entries
    spelt = {
        (spelling, name)
        for name, (entry, *_) in recordings.items()
        for spelling in (*spellings(name), *spellings(entry.audio))
    }
    uses = Counter(spelling for spelling, _ in spelt)
    aliases = {spelling: name for spelling, name in spelt if spelling and uses[spelling] == 1}
    names, taken = {}, set(given)
    for name in sorted(unknown):
        for alias in map(aliases.get, (*spellings(name), *spellings(given[name]))):
            if alias and alias not in taken and name not in names:
                names[name] = alias
                taken.add(alias)
    return [
        entry._replace(recording=alias, id=alias if entry.id == entry.recording else entry.id)
        if (alias := names.get(entry.recording))
        else entry
        for entry in hypothesis.entries
    ]


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def _distance(pairs: Iterable[TextPair]) -> int:
    """About how many errors these pairs have. It only chooses between ways of pairing."""
    return sum(Levenshtein.distance(_words(ref.text), _words(hyp)) for ref, hyp in pairs)


def _by_time(utterances: Sequence[TextEntry], pieces: Sequence[TextEntry]) -> list[TextPair] | None:
    """Each utterance with the words or subtitles of its time. None if any of them lacks times.

    As in sclite, a word goes to the first utterance that ends after its middle, or to the last.
    Where utterances overlap, it goes to one that is not yet past its time: by preference one that
    has this word, then that of the word before, then the latest.
    """
    starts = [utterance.start for utterance in utterances]
    ends = [u.span[1] if u.span[1] >= 0 else math.inf for u in utterances if u.span]
    if len(ends) < len(starts) or any(piece.text and not piece.span for piece in pieces):
        return None
    latest_ends, shares = list(accumulate(ends, max)), [list[TextEntry]() for _ in starts]

    def merit(piece: TextEntry, previous: int, number: int) -> tuple[bool, int, bool, int]:
        is_free = all(piece.middle > (last.span or (0, 0))[1] for last in shares[number][-1:])
        shared = set(_words(piece.text)).intersection(_words(utterances[number].text))
        return is_free, len(shared), number == previous, number

    chosen = -1
    for piece in (piece for piece in pieces if piece.text):
        first = min(bisect_left(latest_ends, piece.middle), len(ends) - 1)
        begun = range(first + 1, bisect_left(starts, piece.middle))
        rivals = [number for number in begun if piece.middle <= ends[number]]
        chosen = max(first, *rivals, key=partial(merit, piece, chosen)) if rivals else first
        shares[chosen].append(piece)
    return [TextPair(u, _joined(share)) for u, share in zip(utterances, shares, strict=True)]


def _by_line(parts: Sequence[TextEntry], lines: Sequence[TextEntry]) -> list[TextPair]:
    """Line against line: with or without blank ones, and in order of time or of id."""

    def paired(*sides: Iterable[TextEntry]) -> list[TextPair]:
        pairs = zip_longest(*sides, fillvalue=parts[-1]._replace(text="", id=""))
        return [TextPair(a, b.text) for a, b in pairs if a.id or (a.text + b.text).strip()]

    filled = ([entry for entry in side if entry.text.strip()] for side in (parts, lines))
    by_id = sorted(parts, key=lambda part: part.id)
    return min(paired(parts, lines), paired(*filled), paired(by_id, lines), key=_distance)


def _pair_channel(parts: Sequence[TextEntry], written: Sequence[TextEntry]) -> list[TextPair]:
    """The pairs of one channel of a recording.

    Subtitles and lines may be cut elsewhere than the reference is. If they seem to be, each side
    is taken as one text.
    """
    parts = _in_time(parts)
    ignored = [part.span for part in parts if part.span and part.text == IGNORED]
    pairs = _by_time(parts, written) if parts[0].id else None
    if pairs and all(" " not in piece.text for piece in written):
        return pairs
    if ignored and not pairs:
        raise WerflowError(
            f"{written[0].place}: it has no times, so its words in the segments that the "
            "reference ignores cannot be left out. Give a CTM file."
        )
    scored = [part for part in parts if part.text != IGNORED]
    kept = [entry for entry in written if not any(a <= entry.middle <= b for a, b in ignored)]
    whole = [TextPair(first._replace(text=_joined(scored)), _joined(kept)) for first in scored[:1]]
    is_lines = (parts[0].id or not parts[0].span) and not any(entry.span for entry in written)
    if not pairs and is_lines and parts[1:] and written:
        pairs = _by_line(parts, written)
        if len(parts) == len(written) and written[0].id:  # both sides are utterances
            return pairs
    pairs = [pair for pair in pairs or () if pair.reference.text != IGNORED]
    leeway = LEEWAY if not is_lines or len(parts) == len(written) else 1
    return pairs if pairs and _distance(pairs) <= leeway * _distance(whole) else whole


def _pair_recording(
    parts: Sequence[TextEntry], written: Sequence[TextEntry], by_channel: bool
) -> Iterator[TextPair]:
    """The pairs of one recording. Channels are kept apart if both files tell them apart."""
    ours, theirs = (sorted({entry.channel for entry in side}) for side in (parts, written))
    if not (all(ours + theirs) and (len(theirs) > 1 or (by_channel and len(ours) > 1))):
        yield from _pair_channel(parts, written)
        return
    if len(ours) == len(theirs):  # A and B, 1 and 2, or 0 and 1
        channels = dict(zip(theirs, ours, strict=True))
    else:
        numbered = {_CHANNEL_NUMBERS.get(name.upper(), name): name for name in ours}
        channels = {n: numbered.get(_CHANNEL_NUMBERS.get(n.upper(), n), "") for n in theirs}
    for entry in (entry for entry in written if not channels[entry.channel]):
        raise WerflowError(
            f"{entry.place}: the reference has no channel {entry.channel} of {entry.recording!r}, "
            f"only {' and '.join(ours)}."
        )
    for channel in ours:
        yield from _pair_channel(
            [part for part in parts if part.channel == channel],
            [entry for entry in written if channels[entry.channel] == channel],
        )


def _warn(problems: Problems, subject: str, names: Sequence[str], fate: str) -> None:
    if names:
        listed = ", ".join(names[:5]) + (", ..." if names[5:] else ".")
        problems.warn(f"{subject}: {len(names)} {fate}: {listed}")


def pair(reference: Texts, hypothesis: Texts, problems: Problems) -> list[TextPair]:
    """Every part of the reference with the system's text. What it lacks is paired with nothing."""
    entries, ids = renamed(hypothesis, reference), {entry.id for entry in reference.entries} - {""}
    recordings = _by_recording(reference.entries)
    # Of these, the system has text that no id places. A CTM's "recording" may be an utterance.
    unmatched = {e.recording for e in entries if e.recording in recordings and e.id not in ids}
    by_name: dict[str, list[TextEntry]] = {}
    for entry in entries:
        name = entry.id if entry.id in ids and entry.recording not in unmatched else entry.recording
        by_name.setdefault(name, []).append(entry)
    pairs, missing = list[TextPair](), list[str]()
    for recording, parts in recordings.items():
        if recording in unmatched:
            pairs += _pair_recording(parts, by_name[recording], reference.sclite)
        elif not parts[0].id:
            missing.append(recording)
            pairs += _pair_recording(parts, [], reference.sclite)
        else:
            missing += [
                part.id for part in parts if part.id not in by_name and part.text != IGNORED
            ]
            pairs += (TextPair(part, _joined(by_name.get(part.id, ()))) for part in parts)
    extra = [name for name in by_name if name not in recordings and name not in ids]
    if extra and len(extra) == len(by_name):
        raise WerflowError(
            f"{hypothesis.path}: none of its ids, such as {extra[0]!r}, is among the reference's, "
            f"such as {missing[0]!r}. Start each line with its utterance's id, or give a folder "
            "with a file for each."
        )
    path, total = str(hypothesis.path), len(ids) or len(recordings)
    _warn(problems, path, missing, f"of {total} utterances are missing, and count as deleted")
    _warn(problems, path, extra, "utterances are not in the reference, and are not scored")
    return [pair for pair in pairs if pair.reference.text != IGNORED]
