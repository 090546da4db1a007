"""How badly a transcript fits its audio.

A frame's misfit is the log-likelihood of the best state of all, less that of the state which the
transcript forces on it, as in goodness of pronunciation (GOP). Noise and an unusual voice lower
both, so they count for little.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from werflow.kaldi.ark import Matrix, read_ark, write_ark
from werflow.kaldi.programs import Kaldi
from werflow.kaldi.transitions import read_transitions
from werflow.kaldi.vectors import Vector, read_vectors

STRIDE = 3  # neighbouring frames say much the same, and scoring every state is slow
BATCH_CELLS = 2**25
WINDOW = 1.0  # seconds


class Misfit(NamedTuple):
    worst: float
    """The mean over the worst second, which a long utterance's good part cannot hide."""
    worst_at: float
    """Where that second starts in the utterance."""
    mean: float


def misfit(scores: Matrix, pdfs: Vector, frame_shift: float) -> Misfit:
    """From each frame's log-likelihoods, and the pdf that it is aligned to.

    >>> misfit(np.float32([[0, -1], [0, -3], [0, -5], [0, -9]]), np.int32([0, 1, 1, 0]), 0.5)
    Misfit(worst=4.0, worst_at=0.5, mean=2.0)
    """
    gaps: NDArray[np.float32] = scores.max(axis=1) - scores[np.arange(len(pdfs)), pdfs]
    width = min(round(WINDOW / frame_shift), len(gaps))
    means = np.convolve(gaps, np.ones(width) / width, "valid")
    return Misfit(float(means.max()), int(means.argmax()) * frame_shift, float(gaps.mean()))


def _batches(
    features: Path, aligned: Mapping[str, Vector], frames: int
) -> Iterator[dict[str, Matrix]]:
    batch, size = {}, 0
    for key, matrix in read_ark(features):
        if key in aligned:
            batch[key] = matrix[::STRIDE]
            size += len(batch[key])
        if size >= frames:
            yield batch
            batch, size = {}, 0
    if batch:
        yield batch


def gmm_misfits(
    kaldi: Kaldi, model: Path, features: Path, alignments: Path, frame_shift: float
) -> dict[str, Misfit]:
    """Of each aligned utterance of a chunk."""
    transitions, folder = read_transitions(model), kaldi.folder()
    found: dict[str, Misfit] = {}
    pdfs = {key: transitions.pdf[ids[::STRIDE]] for key, ids in read_vectors(alignments)}
    frames, scores = folder / "frames.ark", folder / "scores.ark"
    for batch in _batches(features, pdfs, BATCH_CELLS // transitions.size("pdf")):
        write_ark(frames, batch.items())
        kaldi.run(["gmm-compute-likes", kaldi.plain(model), f"ark:{frames}", f"ark:{scores}"])
        found |= {k: misfit(each, pdfs[k], STRIDE * frame_shift) for k, each in read_ark(scores)}
        scores.unlink()
    return found
