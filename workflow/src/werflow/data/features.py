"""From samples to the frames of a feature stream."""

import zlib
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any

import kaldi_native_fbank as knf
import numpy as np
import soxr
from numpy.typing import NDArray

from werflow.corpus import audio
from werflow.errors import WerflowError
from werflow.kaldi.ark import Matrix

Settings = Mapping[str, Any]
"""The keys of the config's `features`, with nothing left to a default."""
Moments = NDArray[np.float64]
"""As in Kaldi's `cmvn.ark`: sums and the count, over sums of squares."""

DELTA_WINDOW = 2


def _waveform(samples: audio.Samples, rate: int) -> Matrix:
    """Each frame's own 10 ms, from the middle of the 25 ms window that other features use."""
    hop, window = rate // 100, rate // 40
    frames, start = 1 + (len(samples) - window) // hop, (window - hop) // 2
    return samples[start : start + frames * hop].reshape(frames, hop) / np.float32(32768)


def _checksum(samples: audio.Samples) -> int:
    return zlib.crc32(np.rint(samples).astype(np.int32).data)


def perturbed(samples: audio.Samples, rate: int, speed: float, volume: float) -> audio.Samples:
    """Played faster, which raises the pitch too, at a gain in decibels that the audio seeds."""
    if speed != 1:
        samples = soxr.resample(samples, rate * speed, rate)
        samples = np.pad(samples, (0, max(round(audio.MIN_SECONDS * rate) - len(samples), 0)))
    decibels = np.random.default_rng(_checksum(samples)).uniform(-volume, volume)
    return np.asarray(samples * np.float32(10 ** (decibels / 20)), np.float32)


def compute(samples: audio.Samples, settings: Settings) -> Matrix:
    rate = settings["sample_rate"]
    if changes := settings.get("perturb"):
        samples = perturbed(samples, rate, **changes)
    if settings["type"] == "waveform":
        return _waveform(samples, rate)
    if settings["dither"]:
        # Kaldi's dither differs from run to run; this depends on the audio alone.
        noise = np.random.default_rng(_checksum(samples))
        samples = samples + settings["dither"] * noise.standard_normal(len(samples), np.float32)
    mfcc = settings["type"] == "mfcc"
    options = knf.MfccOptions() if mfcc else knf.FbankOptions()
    options.frame_opts.samp_freq, options.frame_opts.dither = rate, 0
    options.mel_opts.num_bins, options.use_energy = settings["mel_bins"], False
    if mfcc:
        options.num_ceps = settings["cepstra"]
    online = knf.OnlineMfcc(options) if mfcc else knf.OnlineFbank(options)
    for start in range(0, len(samples), 60 * rate):  # as a list, an hour would take gigabytes
        online.accept_waveform(rate, samples[start : start + 60 * rate].tolist())
    online.input_finished()
    return np.array([online.get_frame(n) for n in range(online.num_frames_ready)], np.float32)


def from_audio(
    utterances: Iterable[tuple[str, audio.Span, str]], settings: Settings
) -> Iterator[Matrix]:
    """Takes each utterance's audio, span and place. Neighbours open their recording only once."""
    for source, run in groupby(utterances, key=lambda utterance: utterance[0]):
        members = list(run)
        place = members[0][2]
        try:
            with audio.opened(source) as sound:
                for _, span, place in members:  # noqa: B007
                    yield compute(
                        audio.read_samples(sound, span, settings["sample_rate"]), settings
                    )
        except WerflowError as error:
            raise WerflowError(f"{place}: {error}") from None


def moments(matrix: Matrix) -> Moments:
    wide = matrix.astype(np.float64)
    return np.array([[*wide.sum(axis=0), len(wide)], [*(wide * wide).sum(axis=0), 0]])


def add_deltas(matrix: Matrix, order: int) -> Matrix:
    """As `add-deltas`: every order filters the static frames, with the edge frames repeated.

    >>> add_deltas(np.arange(5, dtype=np.float32)[:, None], 1)[2].tolist()
    [2.0, 1.0]
    """
    ramp = np.arange(-DELTA_WINDOW, DELTA_WINDOW + 1.0)
    kernel, blocks = np.ones(1), [matrix]
    for _ in range(order):
        kernel = np.convolve(kernel, ramp / (ramp**2).sum())
        padded = np.pad(matrix, ((len(kernel) // 2,) * 2, (0, 0)), mode="edge")
        blocks.append(np.sum([w * padded[n : n + len(matrix)] for n, w in enumerate(kernel)], 0))
    return np.hstack(blocks).astype(np.float32)


def finish(matrix: Matrix, group: Moments | Matrix, settings: Settings) -> Matrix:
    """Normalise by the moments of the utterance's speaker, and append deltas."""
    if settings["cmvn"] != "none":
        stats = np.asarray(group, np.float64)
        mean = stats[0, :-1] / stats[0, -1]
        matrix = matrix - mean.astype(np.float32)
        if settings["norm_vars"]:
            variance = np.maximum(stats[1, :-1] / stats[0, -1] - mean**2, 1e-20)
            matrix = matrix / np.sqrt(variance).astype(np.float32)
    return add_deltas(matrix, settings["deltas"])
