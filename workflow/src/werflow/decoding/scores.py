"""A network's scores, packed into a few bits each until they are decoded.

A score is kept as its distance behind the frame's best, on a scale of 256 steps that widen with
that distance. They are finest where the search decides, and no range has to be known. Steps
change little from frame to frame, so their differences are Huffman-coded.
"""

import os
import struct
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from werflow.common.errors import WerflowError
from werflow.kaldi.ark import Matrix

FINE, RATE = 4, 32  # the first step is FINE / RATE wide, and each is 1 / RATE wider than the last
DISTANCES = (FINE * np.expm1(np.arange(256) / RATE)).astype(np.float32)
_HEAD = struct.Struct("<4I")  # rows, columns, and the bytes of the key and of the packed scores


def _steps(scores: Matrix) -> tuple[Matrix, NDArray[np.uint8]]:
    best = scores.max(axis=1, keepdims=True)
    return best, np.rint(RATE * np.log1p((best - scores) / FINE)).clip(max=255).astype(np.uint8)


def rounded(scores: Matrix) -> Matrix:
    """As they would be read back."""
    best, steps = _steps(scores)
    return best - DISTANCES[steps]


def _pack(scores: Matrix) -> bytes:
    best, steps = _steps(scores)
    changes = np.diff(steps, axis=0, prepend=np.uint8(0))  # modulo 256
    coder = zlib.compressobj(strategy=zlib.Z_HUFFMAN_ONLY)
    return coder.compress(best.astype("<f4").tobytes() + changes.tobytes()) + coder.flush()


def _unpack(packed: bytes, rows: int, columns: int) -> Matrix:
    raw = zlib.decompress(packed)
    best = np.frombuffer(raw, "<f4", rows)[:, None]
    changes = np.frombuffer(raw, np.uint8, offset=best.nbytes).reshape(rows, columns)
    return np.asarray(best - DISTANCES[changes.cumsum(axis=0, dtype=np.uint8)], np.float32)


def write_scores(path: Path, matrices: Iterable[tuple[str, Matrix]]) -> None:
    with open(path, "wb") as stream:
        for key, scores in matrices:
            name, packed = key.encode(), _pack(scores)
            stream.write(_HEAD.pack(*scores.shape, len(name), len(packed)) + name + packed)


def count_frames(path: Path) -> int:
    frames = 0
    with open(path, "rb") as stream:
        while len(head := stream.read(_HEAD.size)) == _HEAD.size:
            rows, _, name, size = _HEAD.unpack(head)
            frames += rows
            stream.seek(name + size, os.SEEK_CUR)
    return frames


def read_scores(path: Path) -> Iterator[tuple[str, Matrix]]:
    with open(path, "rb") as stream:
        try:
            while head := stream.read(_HEAD.size):
                rows, columns, name, size = _HEAD.unpack(head)
                yield stream.read(name).decode(), _unpack(stream.read(size), rows, columns)
        except (struct.error, zlib.error, ValueError):
            raise WerflowError(f"{path} is damaged. Delete it, and run again.") from None
