"""Audio as the stages take it: a segment's samples, in one channel and on a 16-bit scale."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Protocol, Self

import numpy as np
import soxr
from numpy.typing import NDArray

from werflow_runtime.errors import WerflowError
from werflow_runtime.segments import Segment, Span

Samples = NDArray[np.float32]

MIN_SECONDS = 0.03  # one 25 ms window, with room for resampling
MAX_SECONDS = 3600.0
OVERSHOOT = 0.5  # seconds by which a segment may pass its recording's end, as in Kaldi
LOUDEST = 16.0  # floats pass 1 after gain or lossy decoding, but not by so much
MOST_CHANNELS = 64


class Sound(Protocol):
    """A recording that is open for reading."""

    @property
    def rate(self) -> int: ...

    def read(self, first: int, count: int) -> Samples:
        """Up to `count` samples from sample `first`, in one channel and from -1 to 1."""


Opener = Callable[[str], AbstractContextManager[Sound]]
"""Opens what a segment's `audio` names. It is all that the stages know of files."""


def one_channel(rows: Samples) -> Samples:
    """The mean of a row for each channel. Of channels that would cancel, the first is taken."""
    mean = rows.mean(axis=0)
    cancels = np.square(mean).sum() < np.square(rows).sum() / len(rows) ** 2 / 10
    return rows[0] if cancels else mean


@dataclass(frozen=True)
class ArraySound:
    """A recording in memory."""

    samples: Samples
    rate: int

    @classmethod
    def of(cls, array: Any, rate: float | None) -> Self:
        """From an array or tensor of floats or integers, whose channels are averaged."""
        if not rate or not 1000 <= rate <= 10**6:
            raise WerflowError(f"give an array's sample rate in Hz, as in rate=16000, not {rate}.")
        samples = np.asarray(array.detach().cpu() if hasattr(array, "detach") else array)
        if samples.ndim == 2 and 0 < samples.shape[1] <= len(samples):
            samples = samples.T
        if samples.ndim not in (1, 2) or not 0 < len(np.atleast_2d(samples)) <= MOST_CHANNELS:
            raise WerflowError(
                f"an array of shape {samples.shape} is not samples, or channels of them."
            )
        if samples.dtype in (np.int16, np.int32):
            samples = samples / -np.iinfo(samples.dtype).min
        elif samples.dtype.kind != "f" or not np.abs(samples).max(initial=0) <= LOUDEST:
            raise WerflowError(
                f"an array of {samples.dtype}: give finite floats from -1 to 1, or 16- or 32-bit "
                "integers."
            )
        return cls(one_channel(np.atleast_2d(samples).astype(np.float32)), round(rate))

    def read(self, first: int, count: int) -> Samples:
        return self.samples[first : first + count]


def finite(samples: Samples) -> Samples:
    if not np.isfinite(samples).all():
        raise WerflowError(
            "the audio holds NaN or infinite samples. Remove the utterance.", kind="not finite"
        )
    return samples


def duration(recording_seconds: float, span: Span | None, longest: float = MAX_SECONDS) -> float:
    """The seconds of a span, which must fit its recording and be neither empty nor too long."""
    seconds = recording_seconds
    if span:
        if span[1] > recording_seconds + OVERSHOOT:
            raise WerflowError(
                f"the segment ends at {span[1]:g} s, but its recording has {seconds:.2f} s.",
                kind="span",
            )
        seconds = (seconds if span[1] < 0 else min(span[1], seconds)) - span[0]
    if seconds < MIN_SECONDS:
        raise WerflowError(
            f"the audio is empty ({max(seconds, 0):.3f} s). Remove the utterance.", kind="empty"
        )
    if seconds > longest:
        raise WerflowError(
            f"the audio is over {longest:.0f} s. Cut it with `segments`.", kind="too long"
        )
    return seconds


def read_samples(sound: Sound, span: Span | None, rate: int) -> Samples:
    """A span of a recording, resampled."""
    start, end = span or (0, -1)
    seconds = min(end - start if end >= 0 else np.inf, MAX_SECONDS + 1)
    samples = finite(sound.read(round(start * sound.rate), round(seconds * sound.rate)))
    duration(start + len(samples) / sound.rate, span)
    if sound.rate != rate:
        samples = soxr.resample(samples, sound.rate, rate)
    return np.asarray(samples * 32768, np.float32)


def read_waveforms(segments: Iterable[Segment], rate: int, open_audio: Opener) -> Iterator[Samples]:
    """Each segment's samples. Neighbours in one recording open it only once."""
    for audio, neighbours in groupby(segments, key=lambda segment: str(segment.audio)):
        segment, *_ = members = list(neighbours)
        try:
            with open_audio(audio) as sound:
                for segment in members:
                    yield read_samples(sound, segment.span, rate)
        except WerflowError as error:
            raise WerflowError(f"{segment.place or audio}: {error}") from None
