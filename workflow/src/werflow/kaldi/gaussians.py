"""The Gaussians of a binary `final.mdl`, as one matrix that scores many frames at once."""

import re
import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from werflow.errors import WerflowError
from werflow.files import reading
from werflow.kaldi.ark import Matrix

_PARTS = re.compile(rb"<GCONSTS> FV |<MEANS_INVVARS> FM |<INV_VARS> FM ")


@dataclass(frozen=True)
class Gaussians:
    weights: Matrix
    """A column for each Gaussian, which multiplies 1, a frame, and the frame's squares."""
    firsts: NDArray[np.int64]
    """The first column of each pdf, and then the number of columns."""

    def log_likelihoods(self, frames: Matrix) -> Matrix:
        """Of each frame under each Gaussian, with its weight in its mixture."""
        return np.hstack([np.ones_like(frames[:, :1]), frames, frames**2]) @ self.weights


def _arrays(data: bytes) -> list[Matrix]:
    found, at = [], 0
    while match := _PARTS.search(data, at):
        layout = struct.Struct("<xi" if match[0].endswith(b"FV ") else "<xixi")
        shape, at = layout.unpack_from(data, match.end()), match.end() + layout.size
        found.append(np.frombuffer(data, "<f4", np.prod(shape), at).reshape(shape[0], -1))
        at += found[-1].nbytes
    return found


def read_gaussians(path: Path) -> Gaussians:
    with reading(path) as stream:
        try:
            arrays = _arrays(stream.read())
            constants, means, precisions = (np.vstack(arrays[n::3]) for n in range(3))
            weights = np.hstack([constants, means, -precisions / 2]).T.astype(np.float32)
        except (ValueError, struct.error):
            raise WerflowError(f"{path}: not a binary GMM, or cut short. Copy it again.") from None
    return Gaussians(weights, np.cumsum([0, *map(len, arrays[::3])]))
