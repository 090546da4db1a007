"""Calibrated confidences: the chance that a written word is right, by logistic regression.

A lattice's posteriors are too sure, since a lattice lacks most wrong words' right rivals.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from werflow_runtime.segments import Word

SUREST = 0.999
CUES = 7


def cues(words: Sequence[Word]) -> NDArray[np.float64]:
    """A row of `CUES` values for each of a segment's timed words.

    They are a constant; the posterior's log odds; that posterior, and the mean of its neighbours'
    and of the segment's; and the logarithms of the word's letters and seconds.
    """
    posteriors = np.clip([word.confidence for word in words], 1 - SUREST, SUREST)
    around = np.pad(posteriors, 1, constant_values=1)
    columns = [
        np.ones(len(words)),
        np.log(posteriors / (1 - posteriors)),
        posteriors - 1,
        (around[:-2] + around[2:]) / 2 - 1,
        np.full(len(words), around.mean() - 1),
        np.log([len(word.text) / 5 for word in words]),
        np.log([(word.end - word.start + 0.03) / 0.3 for word in words]),
    ]
    return np.stack(columns, axis=1)


def chances(rows: NDArray[np.float64], weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """The chance that each word is right, from its `cues`."""
    return 0.5 + 0.5 * np.tanh(rows @ weights / 2)


def calibrated(words: Sequence[Word], weights: Sequence[float]) -> list[Word]:
    """A segment's words, with calibrated confidences in place of their posteriors."""
    confidences = chances(cues(words), np.array(weights)).round(4).tolist()
    return [replace(word, confidence=c) for word, c in zip(words, confidences, strict=True)]
