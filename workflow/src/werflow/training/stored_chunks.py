"""Making a stored chunk from Kaldi archives of features and alignments."""

import math
import shutil
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from werflow.hmm.targets import Shares, Targets
from werflow.kaldi.ark import Matrix, read_ark
from werflow.kaldi.chain import Arcs
from werflow.kaldi.transitions import read_transitions
from werflow.kaldi.vectors import Vector, format_vector, parse_vectors, read_vectors
from werflow.training.store import Index, StoredChunk


@dataclass(frozen=True)
class LabelSource:
    """Where a label stream comes from."""

    archive: str | Path
    model: str | Path
    """The HMM whose transition ids they are."""
    unit: str
    member: str | None = None
    """The chunk's name, if `archive` was made by `import_alignments`."""

    def transition_ids(self) -> dict[str, Vector]:
        if not self.member:
            return dict(read_vectors(self.archive))
        with zipfile.ZipFile(self.archive) as archive:
            return dict(parse_vectors(archive.read(self.member), str(self.archive)))

    def labels(self) -> tuple[dict[str, Vector], int]:
        """Each aligned utterance's labels, and how many classes the HMM has."""
        alignments = self.transition_ids().items()
        transitions = read_transitions(self.model)
        table = transitions.labels(self.unit)
        return {key: table[ids] for key, ids in alignments}, transitions.size(self.unit)


def _side_by_side(features: Mapping[str, str | Path]) -> Iterator[tuple[str, dict[str, Matrix]]]:
    for entries in zip(*map(read_ark, features.values()), strict=True):
        matrices = (matrix for _, matrix in entries)
        yield entries[0][0], dict(zip(features, matrices, strict=True))


def make_chunk(
    features: Mapping[str, str | Path],
    labels: Mapping[str, LabelSource],
    out: StoredChunk,
    compact: Sequence[str] = (),
) -> None:
    """Put the streams side by side. An utterance is labelled if every label stream has it."""
    streams = {name: source.labels() for name, source in labels.items()}
    index = Index(sizes={name: size for name, (_, size) in streams.items()}, compact=[*compact])
    with open(out.frames, "wb") as table:
        for key, matrices in _side_by_side(features):
            aligned = {name: by_key[key] for name, (by_key, _) in streams.items() if key in by_key}
            rows = index.add(key, matrices, aligned if len(aligned) == len(streams) else None)
            table.write(rows.tobytes())
    index.save(out.index)


def _span_of(shares: Shares, arcs: Arcs, rows: int, step: int) -> list[int]:
    """A part's first row and rows, and the first byte and bytes of its numerator.

    `step` is the number of rows to one of the numerator's frames.
    """
    start, end = (round(share * math.ceil(rows / step)) for share in shares)
    first, last = (arcs["frame"].searchsorted([start, end]) * arcs.itemsize).tolist()
    return [start * step, min(end * step, rows) - start * step, first, last - first]


def make_sequence_chunk(
    features: Mapping[str, str | Path],
    label: str,
    targets: str | Path,
    out: StoredChunk,
    compact: Sequence[str] = (),
    input_step: int = 1,
) -> None:
    """As `make_chunk`, for a sequence objective whose label stream has a file of `Targets`.

    A row of the features spans `input_step` of the 10 ms frames that the targets were made for.
    """
    given, kept = Targets.load(targets), []
    index = Index(sizes={label: given.classes}, objective=given.objective, compact=[*compact])
    with open(out.frames, "wb") as table:
        for key, matrices in _side_by_side(features):
            rows = max(map(len, matrices.values()))
            target = given.fitting(key, frames := input_step * rows)
            if target is not None and key in given.parts:
                step = given.subsampling // input_step
                index.parts[key] = [_span_of(part, target, rows, step) for part in given.parts[key]]
            if target is not None and (counts := given.counts(target, frames)) is not None:
                index.count(label, counts)
            kept.append(b"" if target is None else target.tobytes())
            table.write(index.add(key, matrices, None if target is None else {}).tobytes())
        table.writelines(kept)
    index.target_bytes = list(map(len, kept))
    index.save(out.index)


def import_alignments(
    files: Sequence[str | Path], chunks: Mapping[str, Sequence[str]], out: Path, scratch: Path
) -> None:
    """Sort a set's given alignments into a zip member for each chunk, so each reads only its own.

    `chunks` has the utterances of each.
    """
    chunk_of = {key: chunk for chunk, members in chunks.items() for key in members}
    for file in files:
        by_chunk = defaultdict(list)
        for key, vector in read_vectors(file):
            if key in chunk_of and len(vector):
                by_chunk[chunk_of[key]].append(format_vector(key, vector))
        for chunk, entries in by_chunk.items():
            with open(scratch / chunk, "ab") as stream:
                stream.writelines(entries)
    with zipfile.ZipFile(out, "w") as archive:
        for chunk in chunks:
            (scratch / chunk).touch()
            member = archive.open(zipfile.ZipInfo(chunk), "w", force_zip64=True)
            with member, open(scratch / chunk, "rb") as stream:
                shutil.copyfileobj(stream, member)
