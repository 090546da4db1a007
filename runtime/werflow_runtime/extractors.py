"""Feature extractors: MFCCs, filterbanks, or the samples themselves, every 10 ms."""

import zlib
from abc import ABC, abstractmethod

import kaldi_native_fbank as knf
import numpy as np

from werflow_runtime.audio import Samples
from werflow_runtime.rounding import Matrix
from werflow_runtime.settings import Features

FRAME_SHIFT = 0.01  # seconds, as in Kaldi's recipes
WINDOW = 0.025


def seeded_by(samples: Samples) -> np.random.Generator:
    """A generator whose numbers depend on the audio alone."""
    return np.random.default_rng(zlib.crc32(np.rint(samples).astype(np.int32).data))


class Extractor(ABC):
    """Turns the samples of one utterance, at `rate`, into a matrix with a row for each frame."""

    def __init__(self, settings: Features) -> None:
        self.settings, self.rate = settings, settings.rate

    @abstractmethod
    def __call__(self, samples: Samples) -> Matrix: ...


class Waveform(Extractor):
    """Each frame's own samples, from the middle of the window that other features use."""

    def __call__(self, samples: Samples) -> Matrix:
        hop, window = int(self.rate * FRAME_SHIFT), int(self.rate * WINDOW)
        frames, start = 1 + (len(samples) - window) // hop, (window - hop) // 2
        return samples[start : start + frames * hop].reshape(frames, hop) / np.float32(32768)


class Fbank(Extractor):
    """Kaldi's log mel filterbank energies."""

    def _configure(self, options: knf.FbankOptions | knf.MfccOptions) -> None:
        options.frame_opts.samp_freq, options.frame_opts.dither = self.rate, 0
        options.frame_opts.frame_shift_ms = 1000 * FRAME_SHIFT
        options.mel_opts.num_bins, options.use_energy = self.settings.bins, False

    def _computer(self) -> knf.OnlineFbank | knf.OnlineMfcc:
        self._configure(options := knf.FbankOptions())
        return knf.OnlineFbank(options)

    def __call__(self, samples: Samples) -> Matrix:
        if dither := self.settings.dither:
            # Kaldi's dither differs from run to run; this depends on the audio alone.
            noise = seeded_by(samples).standard_normal(len(samples), np.float32)
            samples = samples + dither * noise
        online, minute = self._computer(), 60 * self.rate
        for start in range(0, len(samples), minute):  # as a list, an hour would take gigabytes
            online.accept_waveform(self.rate, samples[start : start + minute].tolist())
        online.input_finished()
        return np.array([online.get_frame(n) for n in range(online.num_frames_ready)], np.float32)


class Mfcc(Fbank):
    """Kaldi's MFCCs."""

    def _computer(self) -> knf.OnlineMfcc:
        self._configure(options := knf.MfccOptions())
        options.num_ceps = self.settings.cepstra
        return knf.OnlineMfcc(options)


EXTRACTORS: dict[str, type[Extractor]] = {"waveform": Waveform, "fbank": Fbank, "mfcc": Mfcc}
