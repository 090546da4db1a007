"""The front end for audio: frames, their mean and variance normalisation (CMVN), and deltas."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from werflow_runtime.audio import Opener, Samples, read_waveforms
from werflow_runtime.extractors import EXTRACTORS
from werflow_runtime.rounding import Frames, Matrix, RoundedFeatures
from werflow_runtime.segments import Segment
from werflow_runtime.settings import Features

Moments = NDArray[np.float64]
"""As in Kaldi's `cmvn.ark`: sums and the count, over sums of squares."""

DELTA_WINDOW = 2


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


def finish(matrix: Matrix, group: Moments | Matrix, settings: Features) -> Matrix:
    """Normalise by the moments of the utterance's speaker, and append deltas.

    A running mean is left to the network's stage, since it starts from the training set's spectrum.
    """
    if settings.cmvn in ("speaker", "utterance"):
        stats = np.asarray(group, np.float64)
        mean = stats[0, :-1] / stats[0, -1]
        matrix = matrix - mean.astype(np.float32)
        if settings.norm_vars:
            variance = np.maximum(stats[1, :-1] / stats[0, -1] - mean**2, 1e-20)
            matrix = matrix / np.sqrt(variance).astype(np.float32)
    return add_deltas(matrix, settings.deltas)


def _with_speaker_moments(
    matrices: Iterable[Matrix], speakers: Sequence[str], scratch: Path | None
) -> Iterator[tuple[Matrix, Moments]]:
    """Each matrix with the moments of all its speaker's. Until then it waits on disk."""
    totals, shapes = dict[str, Moments](), []
    with tempfile.TemporaryFile(dir=scratch) as waiting:
        for matrix, speaker in zip(matrices, speakers, strict=True):
            totals[speaker] = moments(matrix) + totals.get(speaker, 0)
            shapes.append(matrix.shape)
            waiting.write(matrix.tobytes())
        waiting.seek(0)
        for (rows, columns), speaker in zip(shapes, speakers, strict=True):
            cells = np.frombuffer(waiting.read(4 * rows * columns), np.float32)
            yield cells.reshape(rows, columns), totals[speaker]


def normalise(
    matrices: Iterable[Matrix],
    speakers: Sequence[str],
    settings: Features,
    scratch: Path | None = None,
    given: Mapping[str, Moments] | None = None,
) -> Iterator[Frames]:
    """Each utterance's finished features. `given` has the speakers' moments, if they are known."""
    with_moments: Iterable[tuple[Matrix, Moments]]
    if given:
        with_moments = zip(matrices, (given[speaker] for speaker in speakers), strict=True)
    elif settings.cmvn == "speaker":
        with_moments = _with_speaker_moments(matrices, speakers, scratch)
    else:
        with_moments = ((matrix, moments(matrix)) for matrix in matrices)
    finished = (finish(matrix, statistics, settings) for matrix, statistics in with_moments)
    return map(RoundedFeatures.of, finished) if settings.compact else finished


def compute_features(
    waveforms: Iterable[Samples],
    speakers: Sequence[str],
    settings: Features,
    scratch: Path | None = None,
) -> Iterator[Frames]:
    """Each utterance's features, from its samples at the settings' rate."""
    return normalise(
        map(EXTRACTORS[settings.type](settings), waveforms), speakers, settings, scratch
    )


@dataclass(frozen=True)
class AudioFrontEnd:
    settings: Features

    def __call__(self, segments: Sequence[Segment], open_audio: Opener) -> Iterator[Frames]:
        waveforms = read_waveforms(segments, self.settings.rate, open_audio)
        return compute_features(waveforms, [segment.speaker for segment in segments], self.settings)
