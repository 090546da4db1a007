"""Speech as harder recordings would give it: fixed conditions to measure, random ones to train."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import soxr
from numpy.typing import NDArray

from werflow_runtime.audio import Samples
from werflow_runtime.extractors import seeded_by

TALKERS = 4
TELEPHONE_RATE, MU = 8000, 255


@dataclass(frozen=True)
class Recording:
    """An utterance's samples, on a 16-bit scale, with others that can talk behind it.

    Each method returns the samples under one effect. An `snr` is in decibels.
    """

    samples: Samples
    rate: int
    others: Sequence[Samples]

    def _under(self, noise: NDArray[Any], snr: float) -> Samples:
        return np.asarray(noise * self.samples.std() / (noise.std() + 1e-9) / 10 ** (snr / 20))

    def _white(self, count: int) -> Samples:
        return seeded_by(self.samples).standard_normal(count, np.float32)

    def quiet(self, decibels: float) -> Samples:
        return np.rint(self.samples / 10 ** (decibels / 20))

    def pauses(self, seconds: int, snr: float) -> Samples:
        count = seconds * self.rate
        hiss = self._under(self._white(2 * count), snr)
        return np.concatenate([hiss[:count], self.samples, hiss[count:]])

    def noise(self, snr: float, slope: float) -> Samples:
        """Noise whose power falls as frequency to the `slope`: 0 is white, 1 pink and 2 brown."""
        count = len(self.samples)
        hertz = np.fft.rfftfreq(count, 1 / self.rate).clip(min=50)
        noise = np.fft.irfft(np.fft.rfft(self._white(count)) / hertz ** (slope / 2), count)
        return np.add(self.samples, self._under(noise, snr))

    def babble(self, snr: float) -> Samples:
        talkers = self.others or [self.samples[::-1]]
        chosen = (talkers[n] for n in seeded_by(self.samples).integers(len(talkers), size=TALKERS))
        voices = [np.resize(voice / (voice.std() + 1e-9), len(self.samples)) for voice in chosen]
        return np.add(self.samples, self._under(np.sum(voices, axis=0), snr))

    def room(self, t60: float, snr: float) -> Samples:
        """An echo that falls by 60 dB in `t60` seconds, and makes the samples that much longer."""
        count = round(t60 * self.rate)
        response = self._white(count) * np.geomspace(1, 1e-3, count)
        size = len(self.samples) + count
        echo = np.fft.irfft(np.fft.rfft(self.samples, size) * np.fft.rfft(response, size), size)
        return np.pad(self.samples, (0, count)) + self._under(echo, snr)

    def telephone(self, low: float, high: float) -> Samples:
        """The band from `low` to `high` Hz, in 8 bits of mu-law."""
        narrow = soxr.resample(self.samples, self.rate, TELEPHONE_RATE) / 32768
        hertz = np.fft.rfftfreq(len(narrow), 1 / TELEPHONE_RATE)
        gains = np.interp(hertz, [low - 100, low, high, high + 200], [0, 1, 1, 0])
        passed = np.fft.irfft(np.fft.rfft(narrow) * gains, len(narrow))
        steps = np.rint(127 * np.log1p(MU * np.abs(passed)) / np.log1p(MU))
        coded = np.sign(passed) * np.expm1(steps / 127 * np.log1p(MU)) / MU
        return soxr.resample(coded * 32768, TELEPHONE_RATE, self.rate)


CONDITIONS: dict[str, Callable[[Recording], Samples]] = {
    "clean": lambda recording: recording.samples,
    "quiet": partial(Recording.quiet, decibels=30),
    "pauses": partial(Recording.pauses, seconds=3, snr=35),
    "noise": partial(Recording.noise, snr=10, slope=1),
    "babble": partial(Recording.babble, snr=15),
    "room": partial(Recording.room, t60=0.6, snr=5),
    "telephone": partial(Recording.telephone, low=300, high=3400),
}

_FAMILIES: list[tuple[Callable[..., Samples], float, dict[str, tuple[float, float]]]] = [
    # In the order in which a recording meets them: the effect, its chance, and its ranges.
    (Recording.room, 0.35, {"t60": (0.15, 0.9), "snr": (-3, 12)}),
    (Recording.babble, 0.3, {"snr": (6, 22)}),
    (Recording.noise, 0.45, {"snr": (3, 25), "slope": (0, 2)}),
    (Recording.telephone, 0.25, {"low": (100, 450), "high": (2800, 3800)}),
    (Recording.quiet, 0.5, {"decibels": (0, 35)}),
]


def corrupted(recording: Recording, random: np.random.Generator) -> Samples:
    """The samples under a few effects of random strength. Their length and timing stay."""
    count = len(recording.samples)
    for effect, chance, ranges in _FAMILIES:
        if random.random() < chance:
            changed = effect(recording, **{k: random.uniform(*span) for k, span in ranges.items()})
            samples = np.pad(changed[:count], (0, max(count - len(changed), 0)))
            recording = replace(recording, samples=samples.astype(np.float32))
    return recording.samples
