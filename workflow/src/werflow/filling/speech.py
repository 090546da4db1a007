"""Finding the speech that lies outside all of a file's turns."""

from collections.abc import Iterable, Iterator, Sequence

from werflow_runtime.audio import Sound
from werflow_runtime.segments import Span
from werflow_runtime.settings import Segmentation
from werflow_runtime.vad import find_speech

LEAST_SPEECH = 0.4  # seconds. Less, between two turns, is the edge of one of them.
_TIGHT = Segmentation(threshold=0.5, pause=0.2, margin=0)


def voiced_spans(sound: Sound, span: Span) -> list[Span]:
    """The stretches of speech within a span, with no margins and hardly a pause."""
    return list(find_speech(sound, span, _TIGHT)) if span[1] - span[0] >= LEAST_SPEECH else []


def shared_seconds(span: Span, others: Iterable[Span]) -> float:
    return sum(max(min(end, span[1]) - max(start, span[0]), 0) for start, end in others)


def gaps(span: Span, turns: Iterable[Span]) -> Iterator[Span]:
    """The parts of a span that no turn covers.

    >>> list(gaps((0, 9), [(1, 4), (2, 3), (6, 12)]))
    [(0, 1), (4, 6)]
    """
    reached, last = span
    for start, end in [*sorted(turns), (last, last)]:
        if reached < min(start, last):
            yield reached, min(start, last)
        reached = max(reached, end)


def speech_outside(
    sound: Sound, span: Span, turns: Iterable[Span], voiced: Sequence[Span]
) -> Iterator[Span]:
    """New turns, for the `voiced` parts of a span that none of `turns` covers."""
    for gap in gaps(span, turns):
        if shared_seconds(gap, voiced) >= LEAST_SPEECH:
            for start, end in find_speech(sound, gap, Segmentation()):
                if shared_seconds((start, end), voiced) >= LEAST_SPEECH:
                    yield max(round(start, 3), gap[0]), min(round(end, 3), gap[1])
