"""Causal normalisation of a log mel filterbank, which removes the level and the channel.

Each frame loses a mean of the frames so far, in which a frame counts by its amplitude. Pauses and
digital silence therefore hardly move it. Every floor is relative to that mean, so a gain changes
nothing.
"""

import numpy as np
from numpy.typing import NDArray

LogMel = NDArray[np.float32]
"""Natural logarithms of mel energies, with a row for each 10 ms."""

LOOK_AHEAD = 20  # frames after a frame that are in its mean
MEMORY = 1000  # frames over which a frame's weight falls to 1/e
PRIOR_FRAMES = 50  # of speech, which the training set's spectrum counts for
DEEPEST_CUT = -6.0  # 26 dB: a band that is weaker still is taken to be missing, and is not raised
FLOOR = np.exp(np.float32(-10))  # 43 dB under a band's mean
SILENT = -15.5  # just above what the extractor gives digital silence
CENTRE, SPREAD = -2.0, 3.0  # roughly those of speech, once its mean is removed


class RunningMean:
    """The normaliser of one utterance, which takes its frames in pieces of any size."""

    def __init__(self, spectrum: NDArray[np.float32]) -> None:
        """`spectrum` is the training set's mean frame, whose shape the mean starts from."""
        self._spectrum = spectrum
        self._waiting = np.empty((0, len(spectrum)), np.float32)
        self._sums = np.zeros((1, len(spectrum) + 2))
        """Of the weighted frames, of the weights and of their squares."""

    def accept(self, frames: LogMel) -> LogMel:
        """The normalised frames that are now complete: all so far but the last `LOOK_AHEAD`."""
        blocks = np.split(frames - self._spectrum, range(MEMORY, len(frames), MEMORY))
        done = [self._advance(block) for block in blocks if len(block)]
        return np.concatenate([self._waiting[:0], *done])

    def finish(self) -> LogMel:
        """The frames that were still waiting for their look-ahead."""
        frames, self._waiting = self._waiting, self._waiting[:0]
        return self._less_mean(frames, self._sums) if len(frames) else frames

    def _advance(self, block: LogMel) -> LogMel:
        weights = np.sqrt(np.exp(block).mean(axis=1, keepdims=True, dtype=np.float64))
        terms = np.hstack([weights * block, weights, weights**2])
        growth = np.exp(np.arange(1, len(block) + 1) / MEMORY)[:, None]
        sums = (self._sums + (terms * growth).cumsum(axis=0)) / growth
        frames = np.concatenate([self._waiting, block])
        ready = max(len(frames) - LOOK_AHEAD, 0)
        self._sums, self._waiting = sums[-1:], frames[ready:]
        return self._less_mean(frames[:ready], sums[len(sums) - ready :])

    def _less_mean(self, frames: LogMel, sums: NDArray[np.float64]) -> LogMel:
        """Frames less their mean, whose shape is trusted as far as many frames are behind it."""
        totals, weight, squares = np.hsplit(sums, [-2, -1])
        mean, count = (totals / weight).astype(np.float32), (weight**2 / squares).astype(np.float32)
        level = np.log(np.exp(mean).mean(axis=1, keepdims=True))
        shape = np.maximum(mean - level, DEEPEST_CUT) * (count / (count + PRIOR_FRAMES))
        energies = np.exp(frames - level - shape) * (frames > SILENT - self._spectrum)
        return np.asarray((np.log(energies + FLOOR) - CENTRE) / SPREAD)


def subtract_running_mean(frames: LogMel, spectrum: NDArray[np.float32]) -> LogMel:
    """A whole utterance, normalised as `RunningMean` would do it on a stream."""
    normaliser = RunningMean(spectrum)
    return np.concatenate([normaliser.accept(frames), normaliser.finish()])
