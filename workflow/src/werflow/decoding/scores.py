"""A network's rounded scores on disk, until they are decoded.

Their steps change little from frame to frame, so the differences are Huffman-coded.
"""

import os
import struct
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from werflow.common.errors import WerflowError
from werflow_runtime.rounding import Matrix, RoundedScores

_HEAD = struct.Struct("<4I")  # rows, columns, and the bytes of the key and of the packed scores


def _pack(scores: RoundedScores) -> bytes:
    changes = np.diff(scores.steps, axis=0, prepend=np.uint8(0))  # modulo 256
    coder = zlib.compressobj(strategy=zlib.Z_HUFFMAN_ONLY)
    return coder.compress(scores.best.astype("<f4").tobytes() + changes.tobytes()) + coder.flush()


def _unpack(packed: bytes, rows: int, columns: int) -> Matrix:
    raw = zlib.decompress(packed)
    best = np.frombuffer(raw, "<f4", rows)[:, None]
    changes = np.frombuffer(raw, np.uint8, offset=best.nbytes).reshape(rows, columns)
    return np.asarray(RoundedScores(best, changes.cumsum(axis=0, dtype=np.uint8)))


def write_scores(path: Path, matrices: Iterable[tuple[str, RoundedScores]]) -> None:
    with open(path, "wb") as stream:
        for key, scores in matrices:
            name, packed = key.encode(), _pack(scores)
            stream.write(_HEAD.pack(*scores.steps.shape, len(name), len(packed)) + name + packed)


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
