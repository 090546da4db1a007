"""The training speech that has no supervision, as a table to correct transcripts by."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from werflow.common.errors import Message
from werflow.hmm.targets import Shares
from werflow_runtime.segments import Segment


class LeftOut(NamedTuple):
    """A row of `left_out.csv`. Times are seconds in the recording."""

    set: str
    utterance: str
    start: float
    end: float
    reason: str
    text: str


def _reason(whole: bool) -> Message:
    return "the transcript does not align" if whole else "the transcript does not fit here"


def left_out(
    name: str,
    segments: Iterable[Segment],
    seconds: Mapping[str, float],
    text: Mapping[str, str],
    parts: Mapping[str, Sequence[Shares]],
) -> Iterator[LeftOut]:
    """The utterances of a chunk of the set `name` that do not fit, and the gaps in others.

    `parts` has what fits of each utterance that was in doubt.
    """
    for segment in segments:
        kept = parts.get(segment.id, [(0, 1)])
        edges = [0, *chain.from_iterable(kept), 1]
        for gap in zip(edges[::2], edges[1::2], strict=True):
            start, end = (round(segment.start + share * seconds[segment.id], 2) for share in gap)
            if end > start:
                yield LeftOut(name, segment.id, start, end, _reason(not kept), text[segment.id])
