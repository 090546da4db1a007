"""Mean and variance normalisation (CMVN), and deltas."""

import numpy as np
from numpy.typing import NDArray

from werflow.config.data import Features
from werflow.kaldi.ark import Matrix

Moments = NDArray[np.float64]
"""As in Kaldi's `cmvn.ark`: sums and the count, over sums of squares."""

DELTA_WINDOW = 2


def moments(matrix: Matrix) -> Moments:
    wide = matrix.astype(np.float64)
    return np.array([[*wide.sum(axis=0), len(wide)], [*(wide * wide).sum(axis=0), 0]])


def add_deltas(matrix: Matrix, order: int) -> Matrix:
    """As `add-deltas`: every order filters the static frames, with the edge frames repeated.

    >>> add_deltas(np.arange(5, dtype=np.float32)[:, None], 1)[2].tolist()
    [2.0, 1.0]
    """
    ramp = np.arange(-DELTA_WINDOW, DELTA_WINDOW + 1.0)
    kernel, blocks = np.ones(1), [matrix]
    for _ in range(order):
        kernel = np.convolve(kernel, ramp / (ramp**2).sum())
        padded = np.pad(matrix, ((len(kernel) // 2,) * 2, (0, 0)), mode="edge")
        blocks.append(np.sum([w * padded[n : n + len(matrix)] for n, w in enumerate(kernel)], 0))
    return np.hstack(blocks).astype(np.float32)


def finish(matrix: Matrix, group: Moments | Matrix, settings: Features) -> Matrix:
    """Normalise by the moments of the utterance's speaker, and append deltas."""
    if settings.cmvn != "none":
        stats = np.asarray(group, np.float64)
        mean = stats[0, :-1] / stats[0, -1]
        matrix = matrix - mean.astype(np.float32)
        if settings.norm_vars:
            variance = np.maximum(stats[1, :-1] / stats[0, -1] - mean**2, 1e-20)
            matrix = matrix / np.sqrt(variance).astype(np.float32)
    return add_deltas(matrix, settings.deltas)
