"""Fitting the calibration of confidences on dev, and measuring confidences."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from werflow.scoring.errors import align
from werflow.scoring.tokens import Tokenizer
from werflow_runtime.calibration import CUES, chances, cues
from werflow_runtime.segments import Word

PRIOR = 0.5 * np.eye(CUES)[1]  # the weights that a small dev set falls back on: softer posteriors
PRIOR_STRENGTH = 1.0
NEWTON_STEPS = 25


def right_words(reference: Sequence[str], words: Sequence[Word], tokens: Tokenizer) -> list[bool]:
    """Whether each written word is right: all of its tokens match the reference's.

    >>> right_words(["a", "b"], [Word(text, 0, 0) for text in "axb"], Tokenizer())
    [True, False, True]
    """
    spelt = [tokens([word.text]) for word in words]
    pairs = align(reference, [token for some in spelt for token in some])
    matches = (ours == theirs for theirs, ours in pairs if ours is not None)
    return [all([next(matches) for _ in some]) for some in spelt]  # noqa: C419 (it must draw all)


def fit_calibration(
    utterances: Iterable[tuple[Sequence[str], Sequence[Sequence[Word]]]], tokens: Tokenizer
) -> list[float]:
    """The weights of the `cues`, from each utterance's reference tokens and its segments' words."""
    blocks, right = [np.empty((0, CUES))], list[bool]()
    for reference, segments in utterances:
        blocks += map(cues, segments)
        right += right_words(reference, [word for words in segments for word in words], tokens)
    rows, weights = np.concatenate(blocks), PRIOR.copy()
    for _ in range(NEWTON_STEPS):
        expected = chances(rows, weights)
        gradient = rows.T @ (expected - right) + PRIOR_STRENGTH * (weights - PRIOR)
        curvature = (rows.T * expected * (1 - expected)) @ rows + PRIOR_STRENGTH * np.eye(CUES)
        step = np.linalg.solve(curvature, gradient)
        weights -= step / max(np.abs(step).max() * 2, 1)  # a full step from far off can overshoot
    return weights.round(4).tolist()


def auc(confidences: NDArray[np.float64], right: NDArray[np.bool_]) -> float:
    """The chance that a right word is more confident than a wrong one. A tie counts half.

    >>> auc(np.array([0.9, 0.5, 0.5, 0.1]), np.array([True, True, False, False]))
    0.875
    """
    wrong = np.sort(confidences[~right])
    below = wrong.searchsorted(confidences[right]) + wrong.searchsorted(confidences[right], "right")
    return float(below.mean() / 2 / len(wrong))


def calibration_error(confidences: NDArray[np.float64], right: NDArray[np.bool_]) -> float:
    """The expected calibration error (ECE), in ten bins of equal width.

    >>> calibration_error(np.array([1, 1, 0.25, 0.25]), np.array([True, False, False, False]))
    0.375
    """
    bins = np.minimum(confidences * 10, 9).astype(int)
    return float(np.abs(np.bincount(bins, confidences - right)).sum() / len(right))
