"""The graphs of LF-MMI as arrays: numerators from `chain-get-supervision`, and the denominator."""

import math
import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

ARC = np.dtype([(name, "<i4") for name in ("frame", "source", "target", "pdf")] + [("cost", "<f4")])
Arcs = NDArray[np.void]
"""A numerator, in order of frame and source. A state belongs to one frame, and states are
numbered in order of frame, so the arcs of any run of frames are a numerator too."""

INITIAL_STEPS = 100

_ENTRY = re.compile(rb"(\S+) \0B<Supervision> .*?<End2End> F", re.DOTALL)
_COMPACT_ARC = np.dtype([("label", "<i4"), ("cost", "<f4"), ("target", "<i4")])
_FST_HEADER = struct.Struct("<ii16si8siiQqqq")  # ends with the start, the states and the arcs


def _compact_fst(data: bytes, position: int) -> tuple[NDArray[np.int64], NDArray[np.void], int]:
    """Each arc's source, the arcs, and where the FST ends. A final cost is an arc labelled -1."""
    states = _FST_HEADER.unpack_from(data, position)[-2]
    starts = np.frombuffer(data, "<u4", states + 1, position := position + _FST_HEADER.size)
    arcs = np.frombuffer(data, _COMPACT_ARC, starts[-1], position := position + starts.nbytes)
    return np.repeat(np.arange(states), np.diff(starts)), arcs, position + arcs.nbytes


def _frames(sources: NDArray[np.int64], targets: NDArray[np.int32]) -> NDArray[np.int64]:
    """Each arc's frame. Kaldi numbers the states breadth first, and every arc takes a frame."""
    reached = np.maximum.accumulate(targets)
    ends, last_state = [0], 0
    while ends[-1] < len(sources):
        ends.append(int(sources.searchsorted(last_state, "right")))
        last_state = reached[ends[-1] - 1]
    return np.repeat(np.arange(len(ends) - 1), np.diff(ends))


def _numerator(sources: NDArray[np.int64], compact: NDArray[np.void]) -> Arcs:
    final = compact["label"] < 0
    final_costs = np.zeros(sources[-1] + 1, np.float32)
    final_costs[sources[final]] = compact["cost"][final]
    sources, compact = sources[~final], compact[~final]
    arcs = np.empty(len(compact), ARC)
    arcs["frame"] = _frames(sources, compact["target"])
    arcs["source"], arcs["target"], arcs["pdf"] = sources, compact["target"], compact["label"] - 1
    arcs["cost"] = compact["cost"] + final_costs[compact["target"]]
    return arcs


def parse_numerators(data: bytes) -> Iterator[tuple[str, Arcs]]:
    """Each utterance's numerator, from a binary archive of supervision objects."""
    position = 0
    while match := _ENTRY.match(data, position):
        sources, compact, position = _compact_fst(data, match.end())
        position += len(b"</Supervision> ")
        yield match[1].decode(), _numerator(sources, compact)


def frames_of(arcs: Arcs, first: int, count: int) -> Arcs:
    """The numerator of a run of frames, which may start in any state of the first."""
    start, end = arcs["frame"].searchsorted([first, first + count])
    return arcs[start:end]


def from_zero(arcs: Arcs) -> Arcs:
    """The numerator of a run of frames, with its frames and states numbered from 0."""
    if len(arcs) and arcs["frame"][0]:
        arcs, frame, state = arcs.copy(), arcs["frame"][0], arcs["source"][0]
        arcs["frame"] -= frame
        arcs["source"] -= state
        arcs["target"] -= state
    return arcs


def with_silence(arcs: Arcs, before: int, after: int, first: int, loop: int) -> Arcs:
    """A numerator with so many more frames of silence at its start and its end.

    `first` is the pdf of silence's first frame, and `loop` that of the others. Silence that the
    numerator already starts or ends in is lengthened.
    """
    arcs, cost = arcs.copy(), math.log(2)
    if before:
        arcs["pdf"][(arcs["frame"] == 0) & (arcs["pdf"] == first)] = loop
        for field in ("frame", "source", "target"):
            arcs[field] += before
    leading = [(n, n, n + 1, loop if n else first, cost) for n in range(before)]
    last = frames_of(arcs, arcs["frame"][-1], 1)
    frame, state = last["frame"][0] + 1, last["target"].max() + 1
    exits = {(arc["target"], loop if arc["pdf"] in (first, loop) else first) for arc in last}
    trailing = [(frame, source, state, pdf, cost) for source, pdf in sorted(exits) if after]
    trailing += [(frame + n, state + n - 1, state + n, loop, cost) for n in range(1, after)]
    return np.concatenate([np.array(leading, ARC), arcs, np.array(trailing, ARC)])


class DenominatorGraph(NamedTuple):
    """LF-MMI's denominator as arrays, with an entry for each arc."""

    sources: NDArray[np.int32]
    targets: NDArray[np.int32]
    pdfs: NDArray[np.int32]
    probabilities: NDArray[np.float32]
    initial: NDArray[np.float32]
    """Each state's probability at the start of a sequence, which may be anywhere in speech."""


def parse_denominator(printed: str) -> DenominatorGraph:
    """The denominator, from what `fstprint` prints of `den.fst`."""
    rows = [line.split() for line in printed.splitlines()]
    arcs = np.array([(*row, 0)[:5] for row in rows if len(row) > 2], np.float64)
    sources, targets, labels = arcs[:, :3].T.astype(np.int32)
    probabilities, states = np.exp(-arcs[:, 4]), max(sources.max(), targets.max()) + 1
    # As in Kaldi: the mean over the HMM's first steps, with each state's ways out summing to 1.
    leaving = np.bincount(sources, probabilities, states)
    for state, cost in ((*row, "0")[:2] for row in rows if len(row) <= 2):
        leaving[int(state)] += math.exp(-float(cost))
    current, initial = np.eye(1, states, sources[0])[0], np.zeros(states)
    for _ in range(INITIAL_STEPS):
        initial += current / INITIAL_STEPS
        current = np.bincount(targets, (current / leaving)[sources] * probabilities, states)
        current = current / current.sum()
    return DenominatorGraph(
        sources, targets, labels - 1, probabilities.astype(np.float32), initial.astype(np.float32)
    )
