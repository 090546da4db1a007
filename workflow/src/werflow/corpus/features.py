"""The features of a dataset's segments: from their audio, or from Kaldi's archives."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import soxr

from werflow.common.errors import WerflowError
from werflow.corpus.audio import opened
from werflow.corpus.conditions import Recording, corrupted
from werflow.kaldi.ark import ScpEntry, read_ark, read_matrix, write_ark
from werflow.kaldi.programs import Kaldi
from werflow_runtime.audio import MIN_SECONDS, Samples, read_waveforms
from werflow_runtime.extractors import seeded_by
from werflow_runtime.features import compute_features, normalise
from werflow_runtime.rounding import Frames, Matrix
from werflow_runtime.segments import Segment
from werflow_runtime.settings import Features, Section

BABBLE_FROM = 12  # earlier utterances


class Perturbation(Section):
    """One changed copy of the training audio."""

    speed: float = 1
    volume: float = 0
    corrupt: float = 0
    """The share of utterances that get noise, echo or a telephone line."""

    def apply(self, samples: Samples, rate: int, others: Sequence[Samples] = ()) -> Samples:
        """The changed samples, which seed all that is random. Babble is made of `others`."""
        if self.speed != 1:
            samples = soxr.resample(samples, rate * self.speed, rate)
            samples = np.pad(samples, (0, max(round(MIN_SECONDS * rate) - len(samples), 0)))
        random = seeded_by(samples)
        decibels = random.uniform(-self.volume, self.volume)
        if random.random() < self.corrupt:
            samples = corrupted(Recording(samples, rate, others), random)
        return np.asarray(samples * np.float32(10 ** (decibels / 20)), np.float32)


def waveforms(
    segments: Iterable[Segment], rate: int, perturbation: Perturbation | None = None
) -> Iterator[Samples]:
    """The samples of each segment, from its file or command."""
    earlier = deque[Samples](maxlen=BABBLE_FROM if perturbation else 0)
    for samples in read_waveforms(segments, rate, opened):
        yield perturbation.apply(samples, rate, earlier) if perturbation else samples
        earlier.append(samples)


def _piped(
    kaldi: Kaldi, pipe: str, ids: Sequence[str], matrices: Iterable[Matrix]
) -> Iterator[Matrix]:
    """The matrices, after the user's shell pipeline."""
    before, after = (kaldi.folder() / name for name in ("stored.ark", "piped.ark"))
    write_ark(before, zip(ids, matrices, strict=True))
    kaldi.run_users_pipe(pipe, before, after)
    piped = read_ark(after)
    for wanted in ids:
        key, matrix = next(piped, ("", np.empty((0, 0), np.float32)))
        if key != wanted or not matrix.size or not np.isfinite(matrix).all():
            raise WerflowError(
                f"utterance {wanted!r} has no features, or not finite ones, after the pipe. Does "
                "it read statistics that lack its speaker?"
            )
        yield matrix


def read_features(
    kaldi: Kaldi,
    segments: Sequence[Segment],
    settings: Features,
    *,
    cmvn: Mapping[str, str] | None = None,
    pipe: str | None = None,
    perturbation: Perturbation | None = None,
) -> Iterator[Frames]:
    """Each segment's features. For the type `kaldi`, its `audio` is its entry in an archive.

    `cmvn` has the entry of each speaker's statistics. Kaldi's programs run only for a `pipe`.
    """
    speakers = [segment.speaker for segment in segments]
    if settings.type != "kaldi":
        samples = waveforms(segments, settings.rate, perturbation)
        return compute_features(samples, speakers, settings, kaldi.scratch)
    matrices: Iterable[Matrix] = (read_matrix(ScpEntry.parse(str(s.audio))) for s in segments)
    if pipe:
        matrices = _piped(kaldi, pipe, [segment.id for segment in segments], matrices)
    given = {
        name: read_matrix(ScpEntry.parse(at)).astype(float) for name, at in (cmvn or {}).items()
    }
    return normalise(matrices, speakers, settings, kaldi.scratch, given)


def write_features(path: Path, segments: Sequence[Segment], features: Iterable[Frames]) -> None:
    """Write features as a Kaldi archive, by the segments' ids."""
    write_ark(path, zip((segment.id for segment in segments), features, strict=True))
