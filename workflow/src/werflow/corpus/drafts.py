"""Who wrote a turn's text: a person, or a model whose draft nobody has corrected or approved.

Each turn that `transcribe` fills gets a mark on a tier of werflow's, which repeats the draft. The
mark is an ordinary annotation, so ELAN and Praat show it and keep it.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate

from werflow.common.errors import Message
from werflow.corpus.text import split_words
from werflow_runtime.segments import Segment, Status

ADDED = "werflow-"
"""The names of the tiers that werflow adds to somebody's file start with this."""
SPEECH_TIER = f"{ADDED}speech"
"""The tier for speech that is in none of the file's own turns."""
MARK_TIER, DOUBT_TIER = f"{ADDED}draft: ", f"{ADDED}doubt: "
"""Each is followed by the name of a tier of speech."""
UNCHECKED = "unchecked:"
"""The first word of a mark. The draft follows it."""
FILLABLE: tuple[Status, ...] = ("empty", "draft")
UNTRANSCRIBED: tuple[Status, ...] = (*FILLABLE, "wordless")
_SAME_TURN = 0.8  # of the time that a turn or a mark spans, which both span


def is_mark(tier: str, interval: Segment) -> bool:
    """Whether an interval of this tier is a mark, even if a person has retyped or renamed it."""
    return tier.startswith(MARK_TIER) or (interval.text or "").startswith(UNCHECKED)


def _words(text: str | None) -> list[str]:
    """The words of a turn or a mark. Merging two turns merges their marks."""
    return split_words((text or "").replace(UNCHECKED, " "))


def _share(turn: Segment, mark: Segment) -> float:
    """The part of their time that both span. It is not above 0 if they do not overlap."""
    starts, ends = zip(turn.span or (0, 0), mark.span or (0, 0), strict=True)
    return (min(ends) - max(starts)) / (max(ends) - min(starts) or 1)


def with_statuses(
    turns: Sequence[Segment], tier: str, marks: Sequence[tuple[str, Segment]]
) -> Iterator[Segment]:
    """A tier's turns, with the status `draft` or `corrected` where there is a mark.

    `marks` has the file's marks in order of time, each with the name of its tier. One of another
    tier counts if it has the turn's times, since tiers get renamed and turns get moved.
    """
    starts = [mark.start for _, mark in marks]
    latest_ends = list(accumulate((mark.span[1] for _, mark in marks if mark.span), max))
    for turn in turns:
        start, end = turn.span or (0, 0)
        near = marks[bisect_left(latest_ends, start) : bisect_left(starts, end)]
        labels = [
            mark.text or mark.written or ""
            for name, mark in near
            if _share(turn, mark) > (0 if name == MARK_TIER + tier else _SAME_TURN)
        ]
        drafts = [_words(label) for label in labels if UNCHECKED in label]
        merged = [word for draft in drafts for word in draft]
        text = turn.text or turn.written
        if not (text and any(labels)):
            yield turn
        elif _words(text) in (*drafts, merged):
            yield replace(turn, text=None, written=text, status="draft")
        else:
            yield replace(turn, status=turn.status or "corrected")


def describe_untranscribed(turns: Sequence[Segment]) -> Message:
    """How many of these turns are no reference, and why."""
    reasons = {
        "empty": "empty",
        "draft": "with a model's draft that nobody has changed or approved",
        "wordless": "with only marks such as *** or [laughs]",
    }
    counts = Counter[str](turn.status for turn in turns)
    listed = ", ".join(f"{counts[kind]} {why}" for kind, why in reasons.items() if counts[kind])
    return f"Turns that are left out, such as {turns[0].place}: {listed}."
