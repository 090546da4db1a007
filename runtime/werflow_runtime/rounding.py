"""The stages' outputs, in the few bits that the workflow stores them in.

A stage rounds what it puts out, so the next one gets the same numbers from a file as from memory.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float32]
"""A row for each frame."""

FEATURE_STEPS = 2**16 - 1
FINE, GROWTH = 4, 32  # a score's first step is FINE / GROWTH wide, and each is 1 / GROWTH wider
SCORE_DISTANCES = (FINE * np.expm1(np.arange(256) / GROWTH)).astype(np.float32)


@dataclass(frozen=True)
class RoundedFeatures:
    """16-bit steps from a matrix's least cell to its greatest: Kaldi's compression method 3."""

    least: np.float32
    span: np.float32
    steps: NDArray[np.uint16]

    @classmethod
    def of(cls, matrix: Matrix) -> Self:
        least, span = matrix.min(), np.ptp(matrix) or np.float32(1)
        return cls(least, span, np.rint((matrix - least) / span * FEATURE_STEPS).astype("<u2"))

    def __array__(self, dtype: object = None, copy: object = None) -> Matrix:
        step = np.float32(float(self.span) * (1 / FEATURE_STEPS))  # to the last bit as Kaldi does
        return np.asarray(self.least + self.steps * step, np.float32)


@dataclass(frozen=True)
class RoundedScores:
    """Each score's distance behind its frame's best, in 256 steps that widen with the distance.

    They are finest where the search decides, and no range has to be known.
    """

    best: Matrix
    steps: NDArray[np.uint8]

    @classmethod
    def of(cls, scores: Matrix) -> Self:
        best = scores.max(axis=1, keepdims=True)
        steps = np.rint(GROWTH * np.log1p((best - scores) / FINE))
        return cls(best, steps.clip(max=255).astype(np.uint8))

    def __array__(self, dtype: object = None, copy: object = None) -> Matrix:
        return np.asarray(self.best - SCORE_DISTANCES[self.steps], np.float32)


Frames = Matrix | RoundedFeatures | RoundedScores
"""What a stage puts out for one segment. `np.asarray` gives the matrix."""
