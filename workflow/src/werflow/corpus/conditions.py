"""Speech as harder recordings would give it, for measuring how a model holds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import soxr
from numpy.typing import NDArray

from werflow_runtime.audio import Samples
from werflow_runtime.extractors import seeded_by

NOISE_SNR, BABBLE_SNR, QUIET_BY = 10, 15, 30  # decibels
TALKERS = 4
ECHO_SECONDS = 0.6  # in which a room's echo falls by 60 dB
TELEPHONE_RATE, TELEPHONE_BAND, MU = 8000, (300, 3400), 255
PAUSE_SECONDS, PAUSE_SNR = 3, 35


@dataclass(frozen=True)
class Recording:
    """An utterance's samples, on a 16-bit scale, with others that can talk behind it."""

    samples: Samples
    rate: int
    others: Sequence[Samples]

    def _under(self, noise: NDArray[Any], snr: float) -> Samples:
        return np.asarray(noise * self.samples.std() / (noise.std() + 1e-9) / 10 ** (snr / 20))

    def _white(self, count: int) -> Samples:
        return seeded_by(self.samples).standard_normal(count, np.float32)

    def clean(self) -> Samples:
        return self.samples

    def quiet(self) -> Samples:
        return np.rint(self.samples / 10 ** (QUIET_BY / 20))

    def pauses(self) -> Samples:
        count = PAUSE_SECONDS * self.rate
        hiss = self._under(self._white(2 * count), PAUSE_SNR)
        return np.concatenate([hiss[:count], self.samples, hiss[count:]])

    def noise(self) -> Samples:
        count = len(self.samples)
        hertz = np.fft.rfftfreq(count, 1 / self.rate).clip(min=50)
        pink = np.fft.irfft(np.fft.rfft(self._white(count)) / np.sqrt(hertz), count)
        return np.add(self.samples, self._under(pink, NOISE_SNR))

    def babble(self) -> Samples:
        talkers = self.others or [self.samples[::-1]]
        chosen = (talkers[n] for n in seeded_by(self.samples).integers(len(talkers), size=TALKERS))
        voices = [np.resize(voice / (voice.std() + 1e-9), len(self.samples)) for voice in chosen]
        return np.add(self.samples, self._under(np.sum(voices, axis=0), BABBLE_SNR))

    def room(self) -> Samples:
        count = round(ECHO_SECONDS * self.rate)
        response, size = (
            self._white(count) * np.geomspace(1, 1e-3, count),
            len(self.samples) + count,
        )
        echo = np.fft.irfft(np.fft.rfft(self.samples, size) * np.fft.rfft(response, size), size)
        return np.pad(self.samples, (0, count)) + self._under(echo, 5)

    def telephone(self) -> Samples:
        narrow = soxr.resample(self.samples, self.rate, TELEPHONE_RATE) / 32768
        hertz, (low, high) = np.fft.rfftfreq(len(narrow), 1 / TELEPHONE_RATE), TELEPHONE_BAND
        gains = np.interp(hertz, [low - 100, low, high, high + 200], [0, 1, 1, 0])
        passed = np.fft.irfft(np.fft.rfft(narrow) * gains, len(narrow))
        steps = np.rint(127 * np.log1p(MU * np.abs(passed)) / np.log1p(MU))
        coded = np.sign(passed) * np.expm1(steps / 127 * np.log1p(MU)) / MU
        return soxr.resample(coded * 32768, TELEPHONE_RATE, self.rate)


CONDITIONS: dict[str, Callable[[Recording], Samples]] = {
    "clean": Recording.clean,
    "quiet": Recording.quiet,
    "pauses": Recording.pauses,
    "noise": Recording.noise,
    "babble": Recording.babble,
    "room": Recording.room,
    "telephone": Recording.telephone,
}
