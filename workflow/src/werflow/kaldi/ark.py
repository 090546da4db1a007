"""Matrices in ark files, and the scp entries that point at them.

kaldi-native-io decodes. It trusts a header's sizes and runs names that end in `|`, so every
matrix is measured here first, and handed over by a name that is known to be a plain file.
"""

import os
import re
import shutil
import struct
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, NamedTuple

import kaldi_native_io
import numpy as np

from werflow.common.errors import WerflowError
from werflow.common.files import reading
from werflow_runtime.rounding import Frames, RoundedFeatures
from werflow_runtime.rounding import Matrix as Matrix

MAX_CELLS = 2**30
_ENTRY = re.compile(r"(?P<path>.+?)(?::(?P<offset>[0-9]+))?(?:\[(?P<range>[0-9:, ]*)\])?", re.S)
_RANGE = re.compile(r"(?:([0-9]+):([0-9]+)|:?)(?:,(?:([0-9]+):([0-9]+)|:?))?")
_CELL_BYTES = {b"FM": 4, b"DM": 8, b"CM": 1, b"CM2": 2, b"CM3": 1}
_NO_MATRIX = "there is no matrix here. Were the scp and the ark made together?"
_CUT_SHORT = "the archive is cut short. Copy it again, or make the features again."


class ScpEntry(NamedTuple):
    """Where an scp line says that a matrix is: `path:offset[rows,columns]`."""

    path: str
    offset: int = 0
    range: str = ""

    @classmethod
    def parse(cls, text: str) -> "ScpEntry":
        path, _, offset = text.rpartition(":")
        if path and offset.isascii() and offset.isdigit():  # nearly every line, and much quicker
            return cls(path, int(offset))
        match = _ENTRY.fullmatch(text)
        if not match:
            raise WerflowError("the line names no file.", kind="scp line")
        if text.endswith("|"):
            raise WerflowError(
                "commands are not run from a feature scp. Write the features out with "
                "`copy-feats scp:feats.scp ark,scp:all.ark,all.scp`.",
                kind="command",
            )
        return cls(match["path"], int(match["offset"] or 0), match["range"] or "")


def _cut(matrix: Matrix, text: str) -> Matrix:
    """The rows and columns that a Kaldi range such as `0:9,3:5` selects."""
    match = _RANGE.fullmatch(text.replace(" ", ""))
    if match:
        rows, columns = matrix.shape
        top, bottom, left, right = (
            default if given is None else int(given)
            for given, default in zip(match.groups(), (0, rows - 1, 0, columns - 1), strict=True)
        )
        # Kaldi lets a row range overshoot by two, for segments rounded at an utterance's end.
        if top <= bottom < rows + 3 and top < rows and left <= right < columns:
            return matrix[top : bottom + 1, left : right + 1]
    raise WerflowError(
        f"the range [{text}] does not fit a matrix of shape {matrix.shape}.", kind="range"
    )


def _binary_size(head: bytes) -> tuple[int, int, int]:
    """The bytes, rows and columns of the binary matrix that starts with `head`."""
    kind, _, rest = head[2:].partition(b" ")
    if kind not in _CELL_BYTES:
        raise WerflowError(_NO_MATRIX, kind="format")
    compressed = kind.startswith(b"C")
    layout = struct.Struct("<8xii" if compressed else "<xixi")
    if len(rest) < layout.size:
        raise WerflowError(_CUT_SHORT, kind="cut short")
    rows, columns = layout.unpack_from(rest)
    if min(rows, columns) < 0 or max(rows, 1) * max(columns, 1) > MAX_CELLS:
        raise WerflowError(
            f"a {rows} by {columns} matrix is damaged, or over {MAX_CELLS:,} cells.", kind="damaged"
        )
    start = 3 + len(kind) + layout.size + (8 * columns if kind == b"CM" else 0)
    return start + rows * columns * _CELL_BYTES[kind], rows, columns


def _text_matrix(stream: IO[bytes], head: bytes) -> Matrix:
    if not head.lstrip().startswith(b"["):
        raise WerflowError(_NO_MATRIX, kind="format")
    rows = []
    for line in stream:
        cells, end, _ = line.replace(b"[", b" ").partition(b"]")
        if cells.strip():
            rows.append(cells.split())
        if end:
            try:
                return np.array(rows, np.float32).reshape(len(rows), len(rows[0]) if rows else 0)
            except ValueError:
                raise WerflowError(
                    "the text matrix has ragged rows or a non-number.", kind="damaged"
                ) from None
    raise WerflowError(_CUT_SHORT, kind="cut short")


def _matrix_at(stream: IO[bytes], offset: int) -> Matrix:
    """Read one matrix and leave the stream at its end."""
    descriptor = stream.fileno()
    length = os.fstat(descriptor).st_size
    if offset + 2 > length:
        raise WerflowError(_CUT_SHORT, kind="cut short")
    stream.seek(offset)
    head = stream.read(32)
    stream.seek(offset)
    if not head.startswith(b"\0B"):
        return _text_matrix(stream, head)
    size, rows, columns = _binary_size(head)
    if offset + size > length:
        raise WerflowError(_CUT_SHORT, kind="cut short")
    if not rows * columns:
        stream.seek(offset + size)
        return np.empty((0, 0), np.float32)
    try:
        matrix = kaldi_native_io.FloatMatrix.read(f"/dev/fd/{descriptor}:{offset}")
    except RuntimeError:
        raise WerflowError(
            "the matrix is damaged. Make the features again.", kind="damaged"
        ) from None
    stream.seek(offset + size)
    return np.array(matrix.numpy())


def read_matrix(entry: ScpEntry) -> Matrix:
    """The matrix that an scp entry points at."""
    with reading(entry.path) as stream:
        try:
            matrix = _matrix_at(stream, entry.offset)
            return _cut(matrix, entry.range) if entry.range else matrix
        except WerflowError as error:
            raise WerflowError(f"{entry.path}:{entry.offset}: {error}", kind=error.kind) from None


def read_checked(entry: ScpEntry) -> Matrix:
    """As `read_matrix`, for a user's features: an empty or non-finite matrix is an error."""
    matrix = read_matrix(entry)
    if not np.isfinite(matrix).all():
        raise WerflowError(
            "the matrix holds NaN or infinity. Make it again, or remove it.", kind="not finite"
        )
    if not matrix.size:
        raise WerflowError("the matrix is empty. Remove the utterance.", kind="empty")
    return matrix


def _keys(stream: IO[bytes], path: str | Path) -> Iterator[tuple[str, int]]:
    """Each key and the offset of its matrix, past which the caller must move the stream."""
    while True:
        start = stream.tell()
        match = re.match(rb"\s*(\S+) ", head := stream.read(4096))
        if not match:
            if head.strip():
                raise WerflowError(f"{path}:{start}: {_CUT_SHORT}")
            return
        yield match[1].decode(errors="replace"), start + match.end()


def scan(path: str | Path) -> Iterator[tuple[str, int, Matrix]]:
    """Each matrix of an archive in turn, with its key and offset."""
    with reading(path) as stream:
        for key, offset in _keys(stream, path):
            yield key, offset, _matrix_at(stream, offset)


class Header(NamedTuple):
    """The key, place and shape of a matrix in an archive."""

    key: str
    offset: int
    rows: int
    columns: int


def headers(path: Path) -> Iterator[Header]:
    """The header of each matrix in a binary archive, without reading the cells."""
    with reading(path) as stream:
        for key, offset in _keys(stream, path):
            stream.seek(offset)
            size, rows, columns = _binary_size(stream.read(32))
            stream.seek(offset + size)
            yield Header(key, offset, rows, columns)


def count_frames(path: Path) -> int:
    return sum(header.rows for header in headers(path))


def read_ark(path: str | Path) -> Iterator[tuple[str, Matrix]]:
    return ((key, matrix) for key, _, matrix in scan(path))


def _floats(matrix: Matrix) -> bytes:
    head = struct.pack("<5sbibi", b"\0BFM ", 4, len(matrix), 4, matrix.shape[1])
    return head + np.ascontiguousarray(matrix, "<f4").tobytes()


def _encoded(frames: Frames) -> bytes:
    if not isinstance(frames, RoundedFeatures):
        return _floats(np.asarray(frames))
    head = struct.pack("<ffii", frames.least, frames.span, *frames.steps.shape)
    return b"\0BCM2 " + head + frames.steps.tobytes()


def write_ark(path: Path, matrices: Iterable[tuple[str, Frames]]) -> dict[str, int]:
    """Write a binary archive, and return each matrix's offset.

    Rounded features are written compressed, without more loss.
    """
    offsets = {}
    with open(path, "wb") as stream:
        for key, matrix in matrices:
            stream.write(f"{key} ".encode())
            offsets[key] = stream.tell()
            stream.write(_encoded(matrix))
    return offsets


def copy_ark(source: Path, target: Path, rounded: bool) -> None:
    """Copy an archive that a Kaldi program wrote: as it is, or `rounded` to half the size."""
    matrices = read_ark(source)
    write_ark(target, ((k, RoundedFeatures.of(m)) for k, m in matrices) if rounded else matrices)


def streamed(matrices: Iterable[tuple[str, Frames]]) -> Iterator[bytes]:
    """The bytes of an archive, a matrix at a time, for a program's standard input."""
    return (f"{key} ".encode() + _floats(np.asarray(matrix)) for key, matrix in matrices)


def concatenate(parts: Sequence[str | Path], whole: Path) -> Path:
    """Join archives of any kind end to end into `whole`, and return its path."""
    with open(whole, "wb") as target:
        for part in parts:
            with open(part, "rb") as source:
                shutil.copyfileobj(source, target)
    return whole
