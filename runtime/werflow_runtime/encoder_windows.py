"""Speech as pretrained models hear it: at 16 kHz, in frames of 20 ms, 30 seconds at a time."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import soxr

from werflow_runtime.audio import Samples
from werflow_runtime.extractors import Waveform
from werflow_runtime.rounding import Matrix
from werflow_runtime.settings import Features

RATE = 16000
HOP = 320  # samples
WINDOW_FRAMES = 1500  # all that Whisper has positions for
CONTEXT_FRAMES = 100


class Window(NamedTuple):
    """A stretch of an utterance that the encoder takes at once."""

    samples: slice
    """The utterance's samples that the window holds."""
    kept: slice
    """The window's frames that are kept. The rest are context."""


def windows(frames: int) -> list[Window]:
    """The windows over an utterance. Each frame is kept once, with context on both sides.

    >>> [(window.samples.start // HOP, window.samples.stop // HOP) for window in windows(2250)]
    [(0, 1225), (1025, 2250)]
    """
    step = WINDOW_FRAMES - 2 * CONTEXT_FRAMES
    count = 1 if frames <= WINDOW_FRAMES else math.ceil(frames / step)
    spans = []
    for first, last in pairwise(frames * n // count for n in range(count + 1)):
        start, stop = max(first - CONTEXT_FRAMES, 0), min(last + CONTEXT_FRAMES, frames)
        spans.append(Window(slice(start * HOP, stop * HOP), slice(first - start, last - start)))
    return spans


def framed(samples: Samples, rate: int) -> Matrix:
    """A row of samples every 10 ms: as many rows as the other features and the alignments have."""
    return Waveform(Features(type="waveform", sample_rate=rate))(samples)


def whole_frames(waveform: Matrix) -> Samples:
    """The samples of one frame for every two rows, rounded up."""
    samples, rate = waveform.ravel(), 100 * waveform.shape[1]
    if rate != RATE:
        samples = soxr.resample(samples, rate, RATE)
    wanted = math.ceil(len(waveform) / 2) * HOP
    return np.pad(samples[:wanted], (0, max(wanted - len(samples), 0)))
