"""From samples to frames."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from itertools import groupby

import kaldi_native_fbank as knf
import numpy as np
import soxr

from werflow.common.errors import WerflowError
from werflow.config.base import Section
from werflow.config.data import Features
from werflow.corpus import audio
from werflow.kaldi.ark import Matrix

FRAME_SHIFT = 0.01  # seconds, as in Kaldi's recipes
WINDOW = 0.025


def _seeded_by(samples: audio.Samples) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(np.rint(samples).astype(np.int32).data))


class Perturbation(Section):
    """One changed copy of the training audio."""

    speed: float = 1
    volume: float = 0

    def apply(self, samples: audio.Samples, rate: int) -> audio.Samples:
        """Played faster, which raises the pitch too, at a gain in decibels that the audio seeds."""
        if self.speed != 1:
            samples = soxr.resample(samples, rate * self.speed, rate)
            samples = np.pad(samples, (0, max(round(audio.MIN_SECONDS * rate) - len(samples), 0)))
        decibels = _seeded_by(samples).uniform(-self.volume, self.volume)
        return np.asarray(samples * np.float32(10 ** (decibels / 20)), np.float32)


class Extractor(ABC):
    frame_shift = FRAME_SHIFT
    """Seconds from one frame to the next."""

    def __init__(self, settings: Features) -> None:
        assert settings.sample_rate, "the default rate is settled from the training set"
        self.settings, self.rate = settings, settings.sample_rate

    @abstractmethod
    def __call__(self, samples: audio.Samples) -> Matrix: ...


class Waveform(Extractor):
    """Each frame's own samples, from the middle of the window that other features use."""

    def __call__(self, samples: audio.Samples) -> Matrix:
        hop, window = int(self.rate * self.frame_shift), int(self.rate * WINDOW)
        frames, start = 1 + (len(samples) - window) // hop, (window - hop) // 2
        return samples[start : start + frames * hop].reshape(frames, hop) / np.float32(32768)


class Fbank(Extractor):
    def _configure(self, options: knf.FbankOptions | knf.MfccOptions) -> None:
        options.frame_opts.samp_freq, options.frame_opts.dither = self.rate, 0
        options.frame_opts.frame_shift_ms = 1000 * self.frame_shift
        options.mel_opts.num_bins, options.use_energy = self.settings.bins, False

    def _computer(self) -> knf.OnlineFbank | knf.OnlineMfcc:
        self._configure(options := knf.FbankOptions())
        return knf.OnlineFbank(options)

    def __call__(self, samples: audio.Samples) -> Matrix:
        if dither := self.settings.dither:
            # Kaldi's dither differs from run to run; this depends on the audio alone.
            noise = _seeded_by(samples).standard_normal(len(samples), np.float32)
            samples = samples + dither * noise
        online, minute = self._computer(), 60 * self.rate
        for start in range(0, len(samples), minute):  # as a list, an hour would take gigabytes
            online.accept_waveform(self.rate, samples[start : start + minute].tolist())
        online.input_finished()
        return np.array([online.get_frame(n) for n in range(online.num_frames_ready)], np.float32)


class Mfcc(Fbank):
    def _computer(self) -> knf.OnlineMfcc:
        self._configure(options := knf.MfccOptions())
        options.num_ceps = self.settings.cepstra
        return knf.OnlineMfcc(options)


EXTRACTORS: dict[str, type[Extractor]] = {"waveform": Waveform, "fbank": Fbank, "mfcc": Mfcc}


def frame_shift(settings: Features) -> float:
    """Kaldi's archives do not state theirs, so they are taken to have the usual one."""
    return EXTRACTORS.get(settings.type, Extractor).frame_shift


def from_audio(
    utterances: Iterable[tuple[str, audio.Span, str]],
    settings: Features,
    perturbation: Perturbation | None = None,
) -> Iterator[Matrix]:
    """Takes each utterance's audio, span and place. Neighbours open their recording only once."""
    extract = EXTRACTORS[settings.type](settings)
    for source, run in groupby(utterances, key=lambda utterance: utterance[0]):
        members = list(run)
        place = members[0][2]
        try:
            with audio.opened(source) as sound:
                for _, span, place in members:  # noqa: B007
                    samples = audio.read_samples(sound, span, extract.rate)
                    if perturbation:
                        samples = perturbation.apply(samples, extract.rate)
                    yield extract(samples)
        except WerflowError as error:
            raise WerflowError(f"{place}: {error}") from None
