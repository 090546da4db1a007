"""How badly a transcript fits its audio.

A frame's misfit is the log-likelihood of the best Gaussian of all, less that of the best in the
state which the transcript forces on it, as in goodness of pronunciation (GOP). Noise and an unusual
voice lower both, so they count for little.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from werflow.kaldi.ark import Matrix, read_ark
from werflow.kaldi.gaussians import Gaussians, read_gaussians
from werflow.kaldi.transitions import read_transitions
from werflow.kaldi.vectors import Vector, read_vectors

STRIDE = 3  # neighbouring frames say much the same, and scoring every state is slow
BATCH = 256  # frames
WINDOW = 1.0  # seconds


class Misfit(NamedTuple):
    worst: float
    """The mean over the worst second, which a long utterance's good part cannot hide."""
    worst_at: float
    """Where that second starts in the utterance."""
    mean: float


def misfit(gaps: Matrix, frame_shift: float) -> Misfit:
    """From each frame's misfit.

    >>> misfit(np.float32([0, 3, 5, 0]), 0.5)
    Misfit(worst=4.0, worst_at=0.5, mean=2.0)
    """
    width = min(round(WINDOW / frame_shift), len(gaps))
    means = np.convolve(gaps, np.ones(width) / width, "valid")
    return Misfit(float(means.max()), int(means.argmax()) * frame_shift, float(gaps.mean()))


def _gaps(gaussians: Gaussians, frames: Matrix, pdfs: Vector) -> Iterator[float]:
    for start in range(0, len(frames), BATCH):
        scores = gaussians.log_likelihoods(frames[start : start + BATCH])
        for row, best, pdf in zip(scores, scores.max(axis=1), pdfs[start:], strict=False):
            yield best - row[gaussians.firsts[pdf] : gaussians.firsts[pdf + 1]].max()


def gmm_misfits(
    model: Path, features: Path, alignments: Path, frame_shift: float
) -> dict[str, Misfit]:
    """Of each aligned utterance of a chunk."""
    transitions, gaussians = read_transitions(model), read_gaussians(model)
    pdfs = {key: transitions.pdf[ids[::STRIDE]] for key, ids in read_vectors(alignments)}
    return {
        key: misfit(
            np.fromiter(_gaps(gaussians, frames[::STRIDE], pdfs[key]), np.float32),
            STRIDE * frame_shift,
        )
        for key, frames in read_ark(features)
        if key in pdfs
    }
