"""Telling a clip that is one steady sound, such as silence, hiss or hum, and so has no words.

The VAD can miss a quiet or unusual voice, so it may not silence a whole short clip. No speech
passes this test, at any level, unless it is lost in the noise.
"""

import numpy as np

from werflow_runtime.audio import Samples, Sound
from werflow_runtime.settings import Segmentation

WINDOWS_PER_SECOND, BAND_HZ = 4, 500
MOST_CHANGE = 3  # 5 dB, between a band's loudest and quietest windows
SHORTEST = 1  # second, since a vowel can be steady
LONGEST = Segmentation().longest_whole  # the VAD takes longer audio


def _steady(samples: Samples, rate: int) -> bool:
    size = rate // WINDOWS_PER_SECOND
    windows = samples[: len(samples) // size * size].reshape(-1, size)
    power = np.abs(np.fft.rfft(windows * np.hanning(size))) ** 2
    width = BAND_HZ // WINDOWS_PER_SECOND
    bands = np.add.reduceat(power, range(0, power.shape[1] - width + 1, width), axis=1)
    leakage = bands.max() * 1e-6
    return bool((bands.max(axis=0) <= MOST_CHANGE * bands.min(axis=0) + leakage).all())


def is_steady(sound: Sound, seconds: float) -> bool:
    """Whether a recording of this length is. Its first second tells most speech, and quickly."""
    parts = (sound.read(0, round(length * sound.rate)) for length in (SHORTEST, seconds))
    return SHORTEST <= seconds <= LONGEST and all(_steady(part, sound.rate) for part in parts)
