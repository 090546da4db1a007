"""Speech as pretrained models hear it: at 16 kHz, in frames of 20 ms, 30 seconds at a time."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import soxr

from werflow.config.data import Features
from werflow.kaldi.ark import Matrix
from werflow_runtime.audio import Samples
from werflow_runtime.extractors import Waveform

RATE = 16000
HOP = 320  # samples
WINDOW_FRAMES = 1500  # all that Whisper has positions for
CONTEXT_FRAMES = 100


class Window(NamedTuple):
    heard: slice
    """Of the utterance's samples."""
    kept: slice
    """Of the window's frames. The rest are context."""


def windows(frames: int) -> list[Window]:
    """Each frame is kept once, and has context on both sides unless the utterance ends there.

    >>> [(each.heard.start // HOP, each.heard.stop // HOP) for each in windows(2250)]
    [(0, 1225), (1025, 2250)]
    """
    step = WINDOW_FRAMES - 2 * CONTEXT_FRAMES
    count = 1 if frames <= WINDOW_FRAMES else math.ceil(frames / step)
    found = []
    for first, last in pairwise(frames * n // count for n in range(count + 1)):
        start, stop = max(first - CONTEXT_FRAMES, 0), min(last + CONTEXT_FRAMES, frames)
        found.append(Window(slice(start * HOP, stop * HOP), slice(first - start, last - start)))
    return found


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
