"""Sound as mel energies: the filterbank's geometry, and random signals to build effects from."""

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from werflow_runtime.extractors import Fbank
from werflow_runtime.settings import Features

Energies = NDArray[np.float32]
"""Mel energies, not their logarithms, with a row for each 10 ms."""

LOW_HZ = 20  # the lowest filter's lower edge
SILENT = np.float32(1e-7)  # the energy that the extractor gives digital silence
WHITE_SECONDS = 20
RIPPLES = 6  # cosines over the bins, in a random equaliser


def bin_centres(rate: int, bins: int) -> NDArray[np.float64]:
    """The frequency of each mel bin, in Hz."""
    return np.geomspace(700 + LOW_HZ, 700 + rate / 2, bins + 2)[1:-1] - 700


def gain(decibels: ArrayLike) -> Energies:
    """The factor on energy.

    >>> round(float(gain(20)))
    100
    """
    return np.exp(np.asarray(decibels, np.float32) * np.float32(np.log(10) / 10))


def excerpt(sound: Energies, frames: int, random: Generator) -> Energies:
    """So many frames of a looped sound, from a random start."""
    return sound.take(np.arange(frames) + random.integers(len(sound)), axis=0, mode="wrap")


def drift(frames: int, period: int, random: Generator) -> Energies:
    """A column that moves to a new standard normal value every `period` frames."""
    knots = random.standard_normal(frames // period + 2)
    values = np.interp(np.arange(frames) / period, np.arange(len(knots)), knots)
    return np.asarray(values[:, None], np.float32)


class MelSpace:
    """One filterbank, with what white noise looks like through it."""

    def __init__(self, features: Features) -> None:
        self.rate, self._extract = features.rate, Fbank(features)
        self.hertz = bin_centres(self.rate, features.bins).astype(np.float32)
        noise = self.energies(np.random.default_rng(0).standard_normal(WHITE_SECONDS * self.rate))
        self._flutter = noise / noise.mean(axis=0)
        self.white: Energies = noise.mean(axis=0) / noise.mean()
        """White noise's spectrum, which pre-emphasis and the widths of the bins tilt."""
        widths = np.gradient(self.hertz)
        self._to_power = widths / widths.sum() / self.white
        orders = np.arange(1, RIPPLES + 1)[:, None]
        ripples = np.cos(np.pi * orders * np.linspace(0, 1, features.bins)) / orders**0.7
        self._ripples = ripples.astype(np.float32)

    def energies(self, samples: ArrayLike) -> Energies:
        """The mel energies of a waveform whose samples are around 1."""
        return np.exp(self._extract(1000 * np.asarray(samples, np.float32)))

    def power(self, sound: Energies) -> Energies:
        """The waveform's power in each frame."""
        return np.asarray(sound @ self._to_power + np.float32(1e-20))

    def level(self, sound: Energies) -> float:
        """The waveform's mean power."""
        return float(self.power(sound).mean())

    def at_level(self, sound: Energies, level: float) -> Energies:
        return sound * np.float32(level / self.level(sound))

    def flutter(self, frames: int, random: Generator) -> Energies:
        """How any steady noise varies around its spectrum: factors with a mean of 1."""
        return excerpt(self._flutter, frames, random)

    def equaliser(self, decibels: float, random: Generator) -> Energies:
        """A smooth random gain for each bin, of about so many decibels."""
        return gain(decibels * random.standard_normal(RIPPLES, np.float32) @ self._ripples)

    def mix(self, first: Energies, second: Energies, random: Generator) -> Energies:
        """Two sounds at once. Their waveforms add, so they may also partly cancel."""
        interference = np.sqrt(2 * first) * np.sqrt(second) * (self.flutter(len(first), random) - 1)
        return np.asarray(first + second + interference)
