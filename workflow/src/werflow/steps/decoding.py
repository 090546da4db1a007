"""Lattices, from a network's scores or by the GMM, and their rescoring."""

from collections.abc import Callable, Iterable
from typing import ClassVar

from werflow.common.screen import with_progress
from werflow.config.recognition import Decode
from werflow.corpus.segment_files import read_segments
from werflow.decoding import scores
from werflow.decoding.lattices import packing, unpacked
from werflow.decoding.rescoring import rescore
from werflow.decoding.search import decode_features, decode_scores
from werflow.engine.inputs import File
from werflow.engine.step import Files, Job
from werflow.kaldi import ark
from werflow.steps.base import KaldiStep, kaldi
from werflow_runtime.rounding import Matrix
from werflow_runtime.segmenter import without_margins


class SearchStep(KaldiStep):
    """A step that searches a graph for a chunk's lattices."""

    decoder: ClassVar[Callable[..., None]]

    model: File
    graph: File
    decode: Decode
    segments: File | None
    """The chunk's segments, if the segmenter has cut it. Their margins are not searched."""
    frame_shift: float

    class Outputs(Files):
        lattices: File

    def search(
        self, matrices: Iterable[tuple[str, Matrix]], frames: int, out: Outputs, job: Job
    ) -> None:
        """Decode each segment's matrix. `frames` is their total, for the progress line."""
        matrices = with_progress(
            f"Decoding {self.at['set']}, chunk {self.at['chunk']}", matrices, frames
        )
        if self.segments:
            segments = read_segments(self.segments.path)
            searched = without_margins(
                segments, (matrix for _, matrix in matrices), self.frame_shift
            )
            matrices = zip((segment.id for segment in segments), searched, strict=True)
        with packing(kaldi(job), out.lattices.path) as lattices:
            type(self).decoder(
                kaldi(job), self.decode, self.model.path, self.graph.path, matrices, lattices
            )


class DecodeChunk(SearchStep):
    """Lattices from a chunk's scores and the decoding graph."""

    decoder = decode_scores

    scores: File

    def run(self, out: SearchStep.Outputs, job: Job) -> None:
        path = self.scores.path
        self.search(scores.read_scores(path), scores.count_frames(path), out, job)


class GmmDecodeChunk(SearchStep):
    """Lattices from the GMM."""

    decoder = decode_features

    features: File

    def run(self, out: SearchStep.Outputs, job: Job) -> None:
        path = self.features.path
        self.search(ark.read_ark(path), ark.count_frames(path), out, job)


class RescoreChunk(KaldiStep):
    """A chunk's lattices under the larger language model."""

    lattices: File
    old: File
    new: File

    class Outputs(Files):
        lattices: File

    def run(self, out: Outputs, job: Job) -> None:
        lattices = unpacked(kaldi(job), self.lattices.path)
        with packing(kaldi(job), out.lattices.path) as rescored:
            rescore(kaldi(job), lattices, self.old.path, self.new.path, rescored)
