"""An encoder's outputs on disk: a Kaldi archive with one byte a value."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import kaldi_native_io
import numpy as np

from werflow.errors import WerflowError
from werflow.kaldi.ark import Matrix, read_ark

LARGEST = float(np.finfo(np.float16).max)  # a chunk's table has 16 bits a value
BY_COLUMN = kaldi_native_io.CompressionMethod.kSpeechFeature


def write_states(path: Path, utterances: Iterable[tuple[str, Matrix]]) -> None:
    """Each column has its own range, since a few are a hundred times larger than the rest."""
    with kaldi_native_io.CompressedMatrixWriter(f"ark:{path}") as writer:
        for key, states in utterances:
            if not np.isfinite(states).all():
                raise WerflowError(
                    f"the encoder's output for {key!r} is not finite. Are its weights damaged?"
                )
            writer.write(key, states.clip(-LARGEST / 2, LARGEST / 2), BY_COLUMN)


def read_repeated(path: Path, frames: Sequence[int]) -> Iterator[tuple[str, Matrix]]:
    """With a row every 10 ms. `frames` has how many of those each utterance has."""
    for (key, states), count in zip(read_ark(path), frames, strict=True):
        yield key, states.repeat(2, axis=0)[:count]
