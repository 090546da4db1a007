"""Stored chunks: a table with a row per frame, and an index of the utterances in it.

The table is raw little-endian rows: each feature stream's floats, then each label as an int32.
Under a sequence objective it has no labels, and the utterances' targets follow its last row.
"""

import os
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import compress, groupby
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from werflow.common.errors import WerflowError
from werflow.common.files import read_json, write_json
from werflow.config.model import Objective
from werflow.hmm import targets
from werflow_runtime.features import moments

FORMAT = 1

Arrays = Mapping[str, NDArray[Any]]
Table = NDArray[np.void]
Spans = NDArray[np.int64]


@dataclass(frozen=True)
class StoredChunk:
    """The paths of a chunk's table and of its index."""

    frames: str | Path
    index: str | Path


def row_type(
    dims: Mapping[str, int],
    labels: Iterable[str],
    objective: Objective = "frames",
    compact: Container[str] = (),
) -> np.dtype[np.void]:
    fields = [(name, "<f2" if name in compact else "<f4", (dims[name],)) for name in sorted(dims)]
    columns = sorted(labels) if objective == "frames" else []
    return np.dtype([*fields, *((name, "<i4") for name in columns)])


@dataclass
class Index:
    """What a stored chunk holds: its utterances, their frames, and its streams' statistics."""

    sizes: dict[str, int]
    """How many classes each label stream has."""
    dims: dict[str, int] = field(default_factory=dict)
    ids: list[str] = field(default_factory=list)
    frames: list[int] = field(default_factory=list)
    labelled: list[bool] = field(default_factory=list)
    """Utterances without labels are still there to be decoded."""
    moments: dict[str, Any] = field(default_factory=dict)
    counts: dict[str, Any] = field(default_factory=dict)
    """The features' moments and the labels' counts, both over the labelled utterances."""
    objective: Objective = "frames"
    target_bytes: list[int] = field(default_factory=list)
    """Under a sequence objective, the size of each utterance's target."""
    compact: list[str] = field(default_factory=list)
    """The feature streams that are kept as 16-bit floats."""
    parts: dict[str, list[list[int]]] = field(default_factory=dict)
    """For an utterance that trains only in part: each part's span within the utterance's."""

    @property
    def row(self) -> np.dtype[np.void]:
        return row_type(self.dims, self.sizes, self.objective, self.compact)

    @property
    def starts(self) -> NDArray[np.int64]:
        return np.cumsum([0, *self.frames[:-1]], dtype=np.int64)

    def spans(self, file: int = 0) -> Spans:
        """A row for each utterance: `file`, its first row and its rows.

        Under a sequence objective, its target's first byte and bytes follow.
        """
        columns = [np.full(len(self.ids), file), self.starts, np.array(self.frames)]
        if len(sizes := np.array(self.target_bytes)):
            columns += [sum(self.frames) * self.row.itemsize + np.cumsum(sizes) - sizes, sizes]
        return np.stack(columns, axis=1)

    def training_spans(self, file: int) -> Spans:
        """The `spans` of the labelled utterances, or of their `parts`."""
        spans, rows = self.spans(file), []
        for key, whole in compress(zip(self.ids, spans.tolist(), strict=True), self.labelled):
            rows += [] if key in self.parts else [whole]
            for first, frames, byte, size in self.parts.get(key, ()):
                rows.append([file, whole[1] + first, frames, whole[3] + byte, size])
        return np.array(rows, np.int64).reshape(-1, spans.shape[1])

    def add(self, key: str, features: Arrays, labels: Arrays | None) -> Table:
        """Enter an utterance, and return its rows."""
        lengths = {name: len(array) for name, array in {**features, **(labels or {})}.items()}
        if len(set(lengths.values())) > 1:
            listed = ", ".join(f"{length} in {name}" for name, length in lengths.items())
            raise WerflowError(
                f"utterance {key!r} has different numbers of frames: {listed}. Were the streams "
                "and alignments made with other frame settings?"
            )
        dims = {name: matrix.shape[1] for name, matrix in features.items()}
        if self.dims and dims != self.dims:
            raise WerflowError(f"utterance {key!r} has widths {dims}, but others {self.dims}.")
        self.dims = dims
        rows = np.zeros(max(lengths.values()), self.row)
        self.ids.append(key)
        self.frames.append(len(rows))
        self.labelled.append(labels is not None)
        for name, matrix in features.items():
            rows[name] = matrix
            if labels is not None:
                self.moments[name] = self.moments.get(name, 0) + moments(matrix)
        for name, vector in (labels or {}).items():
            rows[name] = vector
            self.count(name, np.bincount(vector, minlength=self.sizes[name]))
        return rows

    def count(self, label: str, counts: NDArray[np.int64]) -> None:
        """Add an utterance's frames of each class to a label stream's counts."""
        self.counts[label] = self.counts.get(label, 0) + counts

    def save(self, path: str | Path) -> None:
        values = asdict(self)
        for part in ("moments", "counts"):
            values[part] = {name: array.tolist() for name, array in values[part].items()}
        write_json(path, {"format": FORMAT, **values})

    @classmethod
    def load(cls, path: str | Path) -> "Index":
        values = read_json(path)
        if values.pop("format") != FORMAT:
            raise WerflowError(f"{path}: made by a later release of werflow.")
        return cls(**values)


def gather(
    paths: Sequence[str | Path],
    row: np.dtype[np.void],
    spans: Spans | Sequence[Sequence[int]],
) -> Table:
    """Read (file number, first row, rows) spans into one table, touching nothing else on disk."""
    table = np.empty(sum(int(span[2]) for span in spans), row)
    raw, filled = table.view(np.uint8).data, 0
    # One file is open at a time: a corpus may have more of them than a process may open.
    for file, members in groupby(spans, key=lambda span: span[0]):
        with open(paths[file], "rb", buffering=0) as stream:
            for _, first, count, *_ in members:
                size = int(count) * row.itemsize
                into = [raw[filled : filled + size]]
                if os.preadv(stream.fileno(), into, int(first) * row.itemsize) != size:
                    raise WerflowError(
                        f"{paths[file]} is cut short. Run again to have it made anew."
                    )
                filled += size
    return table


def gather_targets(
    paths: Sequence[str | Path], objective: Objective, spans: Spans
) -> list[targets.Target] | None:
    """Each span's target. None where the labels are in the table."""
    if objective == "frames":
        return None
    raw = gather(paths, np.dtype((np.void, 1)), spans[:, [0, 3, 4]]).view(np.uint8)
    return targets.split(raw, spans[:, 4], objective)


def runs(
    path: str | Path, index: Index, wanted: Sequence[int], limit: int
) -> Iterator[tuple[list[int], Table]]:
    """The wanted utterances in order, a few at a time: about `limit` frames, or one if longer."""
    starts, members, size = index.starts, [], 0
    for position, number in enumerate(wanted, 1):
        members.append(number)
        size += index.frames[number]
        if size >= limit or position == len(wanted):
            yield (
                members,
                gather([path], index.row, [(0, starts[n], index.frames[n]) for n in members]),
            )
            members, size = [], 0
