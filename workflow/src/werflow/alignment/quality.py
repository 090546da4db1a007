"""How badly a transcript fits its audio.

A frame's misfit is the log-likelihood of the best Gaussian of all, less that of the best in the
state which the transcript forces on it, as in goodness of pronunciation (GOP). Noise and an unusual
voice lower both, so they count for little.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from werflow.kaldi.ark import Matrix, read_ark
from werflow.kaldi.gaussians import Gaussians, read_gaussians
from werflow.kaldi.transitions import read_transitions
from werflow.kaldi.vectors import Vector, read_vectors
from werflow.lang.phones import Phones

STRIDE = 3  # neighbouring frames say much the same, and scoring every state is slow
BATCH = 256  # frames
WINDOW = 1.0  # seconds


class Misfit(NamedTuple):
    """An utterance's misfit, in nats for each frame."""

    worst: float
    """The mean over the worst second, which a long utterance's good part cannot hide."""
    worst_at: float
    """Where that second starts in the utterance."""
    mean: float


@dataclass(frozen=True)
class FrameScores:
    """What a GMM makes of an aligned utterance's frames, of which every `STRIDE`th is scored."""

    misfits: Matrix
    speech_odds: Matrix
    """The log-likelihood of the best Gaussian of all, less that of the best one of silence."""
    step: float
    """Seconds from one scored frame to the next."""

    def between(self, start: float, end: float) -> slice:
        """The scored frames between two times, which count from the start of the utterance."""
        return slice(*(int(np.ceil(time / self.step - 1e-6)) for time in (start, end)))

    def __getitem__(self, frames: slice) -> Self:
        return replace(self, misfits=self.misfits[frames], speech_odds=self.speech_odds[frames])

    def misfit(self) -> Misfit:
        """The misfit of these frames.

        >>> FrameScores(np.float32([0, 3, 5, 0]), np.zeros(4), step=0.5).misfit()
        Misfit(worst=4.0, worst_at=0.5, mean=2.0)
        """
        width = min(round(WINDOW / self.step), len(self.misfits))
        means = np.convolve(self.misfits, np.ones(width) / width, "valid")
        worst_at = int(means.argmax()) * self.step
        return Misfit(float(means.max()), worst_at, float(self.misfits.mean()))


def pdfs_of(model: Path, phones: Phones, name: str) -> NDArray[np.int32]:
    """The pdfs of silence or of spoken noise, by that phone's name."""
    transitions = read_transitions(model)
    return np.unique(transitions.pdf[transitions.phone == phones.spell([name])[0]])


def _frame_scores(
    gaussians: Gaussians, frames: Matrix, pdfs: Vector, silent: NDArray[np.bool_]
) -> Iterator[tuple[float, float]]:
    """Each frame's misfit and speech odds. `silent` marks the Gaussians of silence."""
    for start in range(0, len(frames), BATCH):
        scores = gaussians.log_likelihoods(frames[start : start + BATCH])
        best, silence = scores.max(axis=1), scores[:, silent].max(axis=1)
        for frame, pdf in enumerate(pdfs[start : start + len(scores)]):
            forced = scores[frame, gaussians.firsts[pdf] : gaussians.firsts[pdf + 1]].max()
            yield best[frame] - forced, best[frame] - silence[frame]


def score_frames(
    model: Path, phones: Phones, features: Path, alignments: Path, frame_shift: float
) -> dict[str, FrameScores]:
    """The scores of each aligned utterance of a chunk."""
    transitions, gaussians = read_transitions(model), read_gaussians(model)
    pdfs = {key: transitions.pdf[ids[::STRIDE]] for key, ids in read_vectors(alignments)}
    owners = np.repeat(np.arange(len(gaussians.firsts) - 1), np.diff(gaussians.firsts))
    silent, scores = np.isin(owners, pdfs_of(model, phones, phones.silence)), {}
    for key, frames in read_ark(features):
        if key in pdfs:
            rows = list(_frame_scores(gaussians, frames[::STRIDE], pdfs[key], silent))
            misfits, speech_odds = np.array(rows, np.float32).T
            scores[key] = FrameScores(misfits, speech_odds, STRIDE * frame_shift)
    return scores
