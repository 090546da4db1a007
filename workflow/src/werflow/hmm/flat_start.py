"""A first division of long recordings' transcripts, before there is any acoustic model.

Viterbi training from even alignments fails on minutes of speech, which are seconds out of step.
Baum-Welch weighs every alignment in a band around the even one, and finds the right one in a few
passes. Its model is as small as can be: one state and one Gaussian for each phone.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from werflow.kaldi.ark import Matrix

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Band = tuple[slice, slice]
"""Some steps, and the phones of the transcript that they may be in."""

STEP = 3  # frames, of which one is looked at
PAUSE = 20  # quiet frames in a row, which are taken out, so that silence needs no model
SHORTEST, LONGEST = 400, 1500  # frames of a piece
BLOCK = 128  # steps for which the band stands still
PASSES = 6
SCALE, FLOOR = 0.4, -10  # of log-likelihoods
_TINY = 1e-150  # keeps every path alive


class Piece(NamedTuple):
    """A stretch of a recording: its words and its frames."""

    words: slice
    frames: slice


def _speech(energy: Matrix) -> Ints:
    """The frames that are not in a pause."""
    low, high = np.percentile(energy, [5, 90])
    kept: list[int] = []
    for quiet, run in groupby(enumerate(energy < low + 0.3 * (high - low)), lambda pair: pair[1]):
        frames = [frame for frame, _ in run]
        kept += [] if quiet and len(frames) >= PAUSE else frames
    return np.array(kept, np.int64)


def _forward(likelihoods: Floats, phones: Ints, bands: Sequence[Band]) -> Iterator[Floats]:
    """Each band's forward probabilities, to a scale of each step's own."""
    move = min(len(phones) / len(likelihoods), 0.9)
    transitions, reached = np.array([1 - move, move]), np.eye(1, len(phones))[0]
    for steps, band in bands:
        block, expected = likelihoods[steps][:, phones[band]], reached[band]
        for row in block:
            row *= expected
            row += _TINY
            expected = np.convolve(row, transitions / row.sum())[:-1]
        reached = np.zeros(len(phones))
        reached[band] = expected
        yield block


class _Recording:
    def __init__(self, features: Matrix, words: Sequence[Sequence[int]]) -> None:
        self.length, self.frames = len(features), _speech(features[:, 0])[::STEP]
        self.steps = features[self.frames].astype(np.float64)
        self.phones = np.array([phone for word in words for phone in word], np.int64)
        self.starts = np.cumsum([0, *map(len, words)])
        self.position = np.linspace(0, len(self.phones) - 1, len(self.steps))
        """At each step, the expected place among the phones."""

    def _bands(self) -> Iterator[Band]:
        reach = round(3 * len(self.phones) ** 0.5) + 10  # the pace wanders as a random walk does
        for first in range(0, len(self.steps), BLOCK):
            within = self.position[first : first + BLOCK]
            low, high = int(within.min()) - reach, int(within.max()) + reach
            yield slice(first, first + len(within)), slice(max(low, 0), min(high, len(self.phones)))

    def posteriors(self, likelihoods: Floats) -> Floats:
        """The posterior of each phone at each step. The band then follows them."""
        bands, (steps, phones) = list(self._bands()), (len(self.steps), len(self.phones))
        mirrored = [
            (slice(steps - s.stop, steps - s.start), slice(phones - p.stop, phones - p.start))
            for s, p in reversed(bands)
        ]
        backward = list(_forward(likelihoods[::-1], self.phones[::-1], mirrored))
        posteriors, one_hot = np.zeros_like(likelihoods), np.eye(likelihoods.shape[1])
        for (when, band), both in zip(
            bands, _forward(likelihoods, self.phones, bands), strict=True
        ):
            both *= backward.pop()[::-1, ::-1] / likelihoods[when][:, self.phones[band]]
            both /= both.sum(axis=1, keepdims=True)
            posteriors[when] = both @ one_hot[self.phones[band]]
            self.position[when] = both @ np.arange(band.start, band.stop)
        return posteriors

    def pieces(self) -> list[Piece]:
        """The recording cut in the middle of pauses, and elsewhere if there are too few."""
        cuts = [(0, 0)]
        for step, (before, after) in enumerate(pairwise(self.frames.tolist()), 1):
            middle = (before + after) // 2
            least = SHORTEST if after - before > PAUSE else LONGEST
            if middle - cuts[-1][1] >= least and self.length - middle >= SHORTEST:
                word = int(np.abs(self.starts - self.position[step]).argmin())
                cuts += [(word, middle)] if cuts[-1][0] < word < len(self.starts) - 1 else []
        cuts.append((len(self.starts) - 1, self.length))
        return [Piece(slice(a, b), slice(c, d)) for (a, c), (b, d) in pairwise(cuts)]


def _reestimate(recordings: Sequence[_Recording], mean: Floats, square: Floats) -> Floats:
    """The next means and mean squares. Every phone has also seen one average step."""
    precision = 1 / np.maximum(square - mean**2, 0.01)
    constant = (np.log(precision) - mean**2 * precision).sum(axis=1)
    counts, sums = np.ones((len(mean), 1)), np.stack([np.zeros_like(mean), np.ones_like(mean)])
    for recording in recordings:
        scores = (
            recording.steps @ (2 * mean * precision).T - recording.steps**2 @ precision.T + constant
        ) / 2
        scores = np.maximum(SCALE * (scores - scores.max(axis=1, keepdims=True)), FLOOR)
        weights = recording.posteriors(np.exp(scores)).T
        counts += weights.sum(axis=1, keepdims=True)
        sums += [weights @ recording.steps, weights @ recording.steps**2]
    return sums / counts


def divide(speech: Sequence[tuple[Matrix, Sequence[Sequence[str]]]]) -> list[list[Piece]]:
    """Each recording divided into pieces of a few seconds, with their words.

    `speech` has each recording's features, whose first is its energy, and its words' phones.
    """
    names = sorted({phone for _, words in speech for word in words for phone in word})
    number = {name: n for n, name in enumerate(names)}
    recordings = [
        _Recording(features, [[number[phone] for phone in word] for word in words])
        for features, words in speech
    ]
    steps = np.concatenate([recording.steps for recording in recordings])
    centre, spread = steps.mean(axis=0), steps.std(axis=0) + 1e-6
    for recording in recordings:
        recording.steps = (recording.steps - centre) / spread
    mean, square = np.zeros((len(names), len(centre))), np.ones((len(names), len(centre)))
    for _ in range(PASSES):
        mean, square = _reestimate(recordings, mean, square)
    return [recording.pieces() for recording in recordings]
