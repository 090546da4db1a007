"""The Gaussians of a binary `final.mdl`, as one matrix that scores many frames at once."""

import re
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from werflow.common.errors import WerflowError
from werflow.common.files import reading
from werflow.kaldi.ark import Matrix

BATCH = 64  # frames, whose scores stay in the CPU's cache
NEGLIGIBLE = -30  # beside the best Gaussian. The exponential of far less is denormal, and slow.
_POOLS = ThreadpoolController()
_PARTS = re.compile(rb"<GCONSTS> FV |<MEANS_INVVARS> FM |<INV_VARS> FM ")


def _expanded(frames: Matrix) -> Matrix:
    return np.hstack([np.ones_like(frames[:, :1]), frames, frames**2])


@dataclass(frozen=True)
class Gaussians:
    """The diagonal Gaussians of all of a GMM's pdfs."""

    weights: Matrix
    """A column for each Gaussian, which multiplies 1, a frame, and the frame's squares."""
    firsts: NDArray[np.int64]
    """The first column of each pdf, and then the number of columns."""

    def log_likelihoods(self, frames: Matrix) -> Matrix:
        """Each frame's log-likelihood under each Gaussian, with its mixture weight."""
        return _expanded(frames) @ self.weights

    @cached_property
    def _ranks(self) -> tuple[list[Matrix], NDArray[np.int64]]:
        """The weights of each pdf's first Gaussian, of each one's second, and so on.

        The larger pdfs come first, so every rank is a run of them. Also each pdf's place.
        """
        sizes = np.diff(self.firsts)
        order = np.argsort(-sizes, kind="stable")
        columns = (self.firsts[order[sizes[order] > rank]] + rank for rank in range(sizes.max()))
        return [np.ascontiguousarray(self.weights.T[rank]) for rank in columns], np.argsort(order)

    def _mixed(self, frames: Matrix) -> Matrix:
        """Each frame's log-likelihood under each pdf: a log-sum-exp over its Gaussians."""
        (ranks, places), expanded = self._ranks, _expanded(frames).T
        scores = [weights @ expanded for weights in ranks]
        best, total = scores[0].copy(), np.zeros_like(scores[0])
        for layer in scores[1:]:
            np.maximum(best[: len(layer)], layer, out=best[: len(layer)])
        for layer in scores:
            layer -= best[: len(layer)]
            total[: len(layer)] += np.exp(np.maximum(layer, NEGLIGIBLE, out=layer), out=layer)
        return (best + np.log(total))[places].T

    def pdf_scores(self, frames: Matrix) -> Matrix:
        """The frames' log-likelihoods by pdf, as `gmm-compute-likes` gives them."""
        batches = np.split(frames, range(BATCH, len(frames), BATCH))
        # The search has the other cores. BLAS threads that wait for one make this 5 times slower.
        with _POOLS.limit(limits=1, user_api="blas"):
            return np.vstack(list(map(self._mixed, batches)))


def _arrays(data: bytes) -> list[Matrix]:
    arrays, at = [], 0
    while match := _PARTS.search(data, at):
        layout = struct.Struct("<xi" if match[0].endswith(b"FV ") else "<xixi")
        shape, at = layout.unpack_from(data, match.end()), match.end() + layout.size
        arrays.append(np.frombuffer(data, "<f4", np.prod(shape), at).reshape(shape[0], -1))
        at += arrays[-1].nbytes
    return arrays


def read_gaussians(path: Path) -> Gaussians:
    with reading(path) as stream:
        try:
            arrays = _arrays(stream.read())
            constants, means, precisions = (np.vstack(arrays[n::3]) for n in range(3))
            weights = np.hstack([constants, means, -precisions / 2]).T.astype(np.float32)
        except (ValueError, struct.error):
            raise WerflowError(f"{path}: not a binary GMM, or cut short. Copy it again.") from None
    return Gaussians(weights, np.cumsum([0, *map(len, arrays[::3])]))


def scored(model: Path, features: Iterable[tuple[str, Matrix]]) -> Iterator[tuple[str, Matrix]]:
    """Each utterance's log-likelihoods by pdf, for a search.

    Scoring all pdfs at once is quicker than Kaldi's scoring of the active ones.
    """
    gaussians = read_gaussians(model)
    return ((key, gaussians.pdf_scores(frames)) for key, frames in features)
