"""Whether two clips are one take, though one was resampled, made louder or compressed with loss."""

import numpy as np

from werflow_runtime.audio import Samples

RATE, FRAME = 8000, 256
BAND = slice(10, 109)  # of a frame's spectrum: 300 to 3,400 Hz, which even a telephone keeps
SAME_TAKE = 0.5  # coherence


def _lag(first: Samples, second: Samples) -> int:
    """The samples by which `first` is behind `second`, at the peak of their cross-correlation."""
    size = len(first) + len(second)
    spectrum = np.fft.rfft(first, size) * np.fft.rfft(second, size).conj()
    peak = int(np.abs(np.fft.irfft(spectrum, size)).argmax())
    return peak if peak < len(first) else peak - size


def coherence(first: Samples, second: Samples) -> float:
    """How well their phases agree, from 0 to 1, over all frames and frequencies alike.

    So the noise in the pauses and between the harmonics must agree too, which sets a copy far
    apart from another take of the same words.
    """
    lag = _lag(first, second)
    aligned = first[max(lag, 0) :], second[max(-lag, 0) :]
    length = min(map(len, aligned)) // FRAME * FRAME
    frames = [clip[:length].reshape(-1, FRAME) * np.hanning(FRAME) for clip in aligned]
    cross = (np.fft.rfft(frames[0]) * np.fft.rfft(frames[1]).conj())[:, BAND]
    return float(abs(np.sign(cross).sum()) / max(cross.size, 1))
