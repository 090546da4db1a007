"""The front end of a model that reads fMLLR features: the `project` and `adapt` steps in turn."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from werflow.hmm.fmllr import RecognitionPass, adapt_unsupervised
from werflow.hmm.projection import project
from werflow.kaldi.ark import read_ark, write_ark
from werflow.kaldi.programs import Kaldi
from werflow_runtime.audio import Opener
from werflow_runtime.manifest import Fmllr
from werflow_runtime.recogniser import FrontEnd
from werflow_runtime.rounding import Matrix
from werflow_runtime.segments import Segment


@dataclass(frozen=True)
class FmllrFrontEnd:
    """Computes speaker-adapted features from audio: MFCCs, then LDA, then fMLLR."""

    unadapted: FrontEnd
    """The front end that gives the GMM's features."""
    settings: Fmllr
    transform: Path
    """The LDA+MLLT matrix."""
    passes: Sequence[RecognitionPass]
    rounded: bool
    kaldi: Kaldi

    def __call__(self, segments: Sequence[Segment], open_audio: Opener) -> Iterator[Matrix]:
        # Kaldi wants sorted keys, and a user's inputs come in any order.
        speakers = {f"{number:09d}": segment.speaker for number, segment in enumerate(segments)}
        with self.kaldi.apart() as kaldi:
            plain, projected, adapted = (
                kaldi.scratch / f"{n}.ark" for n in ("plain", "lda", "fmllr")
            )
            write_ark(plain, zip(speakers, self.unadapted(segments, open_audio), strict=True))
            project(kaldi, plain, self.transform, self.settings.context, projected, self.rounded)
            adapt_unsupervised(
                kaldi,
                self.settings.silence,
                self.passes,
                projected,
                speakers,
                adapted,
                self.rounded,
            )
            yield from (matrix for _, matrix in read_ark(adapted))
