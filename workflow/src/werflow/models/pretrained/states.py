"""An encoder's outputs on disk: a Kaldi archive with one byte a value."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import kaldi_native_io
import numpy as np

from werflow.common.errors import WerflowError
from werflow.kaldi.ark import Matrix, read_ark

LARGEST = float(np.finfo(np.float16).max) / 2  # a chunk's table has 16 bits a value
BY_COLUMN = kaldi_native_io.CompressionMethod.kSpeechFeature
HEADER_BYTES, COLUMN_BYTES = 22, 8


def _checked(key: str, states: Matrix) -> Matrix:
    if not np.isfinite(states).all():
        raise WerflowError(
            f"the encoder's output for {key!r} is not finite. Are its weights damaged?"
        )
    return states.clip(-LARGEST, LARGEST)


def write_states(path: Path, utterances: Iterable[tuple[str, Matrix]]) -> None:
    """Write an archive in which each column has its own range, as a few are far larger."""
    size = 0
    with kaldi_native_io.CompressedMatrixWriter(f"ark:{path}") as writer:
        for key, states in utterances:
            size += len(key.encode()) + HEADER_BYTES + states.shape[1] * COLUMN_BYTES + states.size
            try:
                writer.write(key, _checked(key, states), BY_COLUMN)
            except RuntimeError:
                break
    if path.stat().st_size != size:  # the writer passes over a failure of its last bytes
        raise WerflowError(f"{path} could not be written whole. Is the disk full?")


def read_repeated(path: Path, frames: Sequence[int]) -> Iterator[tuple[str, Matrix]]:
    """The states with a row every 10 ms. `frames` has each utterance's number of such rows."""
    for (key, states), count in zip(read_ark(path), frames, strict=True):
        yield key, states.repeat(2, axis=0)[:count]
