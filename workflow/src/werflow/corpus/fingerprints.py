"""Audio fingerprints, which find a clip inside another recording even after lossy coding.

A frame's code is the signs of its band energies' differences over frequency and time, as in
Haitsma and Kalker (2002). Two recordings share audio if most bits agree for half a second.
"""

from collections.abc import Iterable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from werflow_runtime.audio import Samples

RATE, WINDOW, HOP = 4000, 512, 32  # samples
LAG = 4  # frames between the two that a code compares
EDGES = np.rint(np.geomspace(300, 1900, 34) * WINDOW / RATE).astype(int)  # of 33 bands, in bins
FLIPS = np.array([0, *(1 << bit for bit in range(32))], np.uint32)
BLOCK = np.arange(-32, 32)  # the frames around a match that are compared
MOST_BIT_ERRORS = 0.22  # Unrelated audio has 0.5, and another take of the same words about 0.3.


def _codes(samples: Samples) -> NDArray[np.uint32]:
    padded = np.pad(samples, (0, max(WINDOW + LAG * HOP - len(samples), 0)))
    frames = sliding_window_view(padded, WINDOW)[::HOP] * np.hanning(WINDOW).astype(np.float32)
    bands = np.add.reduceat(np.abs(np.fft.rfft(frames)) ** 2, EDGES, axis=1)[:, :-1]
    slopes = np.diff(np.log(bands + 1e-9), axis=1)
    return np.packbits(slopes[LAG:] > slopes[:-LAG], axis=1).view(np.uint32)[:, 0]


def fingerprint(utterances: Iterable[Samples]) -> NDArray[np.uint32]:
    """The codes of some utterances, end to end. Their samples are at `RATE`."""
    codes = np.concatenate([np.zeros(1, np.uint32), *map(_codes, utterances)])
    codes[codes == 0] = 0xFFFFFFFF  # so that digital silence matches nothing
    return codes


class Fingerprints:
    """An index of the codes that `fingerprint` made."""

    def __init__(self, codes: NDArray[np.uint32]) -> None:
        self._codes = codes
        self._distinct, self._frames = np.unique(self._codes, return_index=True)

    def bit_errors(self, samples: Samples) -> float:
        """The least share of differing bits around any code that is within one bit of ours."""
        near = (codes := _codes(samples))[:, None] ^ FLIPS
        places = np.searchsorted(self._distinct, near).clip(max=len(self._distinct) - 1)
        matches = (self._distinct[places] == near) & (codes != 0)[:, None]
        theirs = codes.take(matches.nonzero()[0][:, None] + BLOCK, mode="wrap")
        ours = self._codes.take(self._frames[places[matches]][:, None] + BLOCK, mode="wrap")
        return float(np.bitwise_count(theirs ^ ours).mean(axis=1).min(initial=16) / 32)

    def heard_in(self, samples: Samples) -> bool:
        """Whether the samples hold a part of any of the utterances."""
        return self.bit_errors(samples) < MOST_BIT_ERRORS
