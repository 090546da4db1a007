"""Enough of OpenFst's binary format to read a graph's labels and arcs without Kaldi."""

import mmap
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from werflow.common.errors import WerflowError
from werflow.common.files import reading

MAGIC = 2125659606
SAMPLED_STATES = 200_000
_ARC_BYTES, _CONST_STATE_BYTES = 16, 20
_HAS_SYMBOLS, _ALIGNED = 3, 4


@dataclass(frozen=True)
class GraphLabels:
    """The highest labels, and the self-loops' transition ids, on a graph's first states."""

    last_transition: int
    last_word: int
    self_loops: list[int]


def _string(data: mmap.mmap | bytes, position: int) -> tuple[bytes, int]:
    (length,) = struct.unpack_from("<I", data, position)
    return data[position + 4 : position + 4 + length], position + 4 + length


def _skip_symbols(data: mmap.mmap | bytes, position: int) -> int:
    _, position = _string(data, position + 4)
    (count,) = struct.unpack_from("<q", data, position + 8)
    position += 16
    for _ in range(count):
        position = _string(data, position)[1] + 8
    return position


class _Layout(NamedTuple):
    kind: bytes
    start: int
    states: int
    arcs: int
    first_state: int
    """The position of its first state's bytes."""
    first_arc: int
    """In a const FST, that of its first arc's."""


def _layout(data: mmap.mmap | bytes) -> _Layout:
    kind, position = _string(data, 4)
    arc_kind, position = _string(data, position)
    version, flags, _, start, states, arcs = struct.unpack_from("<iiQqqq", data, position)
    position += 40
    if struct.unpack_from("<i", data)[0] != MAGIC or arc_kind != b"standard":
        raise ValueError
    for _ in range((flags & _HAS_SYMBOLS).bit_count()):
        position = _skip_symbols(data, position)
    step = 16 if kind == b"const" and (flags & _ALIGNED or version == 1) else 1
    position += -position % step
    first_arc = position + states * _CONST_STATE_BYTES
    return _Layout(kind, start, states, arcs, position, first_arc + -first_arc % step)


def _spans(data: mmap.mmap, sample: int | None) -> Iterator[bytes]:
    """The arcs of each state in turn."""
    kind, _, states, arcs, position, first_arc = _layout(data)
    if kind == b"const":
        if first_arc + arcs * _ARC_BYTES > len(data):
            raise ValueError
        for state in range(min(states, sample or states)):
            index, count = struct.unpack_from("<4xII", data, position + state * _CONST_STATE_BYTES)
            start = first_arc + index * _ARC_BYTES
            yield data[start : start + count * _ARC_BYTES]
    elif kind == b"vector":
        for _ in range(min(states, sample or states)):
            (count,) = struct.unpack_from("<4xQ", data, position)
            start, position = position + 12, position + 12 + count * _ARC_BYTES
            if position > len(data):
                raise ValueError
            yield data[start:position]
    else:
        raise ValueError


def read_labels(path: str | Path, sample: int | None = SAMPLED_STATES) -> GraphLabels:
    """The labels on the arcs of an FST's first `sample` states, or with None of all."""
    with reading(path) as stream:
        try:
            with mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
                spans = list(_spans(data, sample))
            arcs: NDArray[np.int32] = np.frombuffer(b"".join(spans), "<i4").reshape(-1, 4)
            sources = np.repeat(np.arange(len(spans)), [len(s) // _ARC_BYTES for s in spans])
            loops = arcs[(arcs[:, 3] == sources) & (arcs[:, 0] > 0), 0]
            last_transition, last_word = arcs[:, :2].max(axis=0).tolist()
            return GraphLabels(last_transition, last_word, np.unique(loops).tolist())
        except (ValueError, OverflowError, struct.error):
            raise WerflowError(
                f"{path}: not a const or vector FST, empty, or cut short. Make the graph again."
            ) from None


class ConstFst(NamedTuple):
    start: int
    states: NDArray[np.void]
    """Each has its `final` cost, and the `count` of its arcs."""
    arcs: NDArray[np.void]
    """State by state, each has an `input`, an `output`, a `cost` and a `target`."""


def read_const_fst(path: Path) -> ConstFst:
    """One that Kaldi's `fstconvert` has written."""
    layout = _layout(data := path.read_bytes())
    assert layout.kind == b"const"
    state = [("final", "<f4"), ("first", "<i4"), ("count", "<i4"), ("epsilons", "<i4", 2)]
    arc = [("input", "<i4"), ("output", "<i4"), ("cost", "<f4"), ("target", "<i4")]
    return ConstFst(
        layout.start,
        np.frombuffer(data, np.dtype(state), layout.states, layout.first_state),
        np.frombuffer(data, np.dtype(arc), layout.arcs, layout.first_arc),
    )
