"""Lattices, from a network's scores or by the GMM, and their rescoring."""

from werflow.config.recognition import Decode
from werflow.decoding.rescoring import rescore
from werflow.decoding.search import decode_features, decode_scores
from werflow.engine.inputs import File
from werflow.engine.step import Files, Job
from werflow.steps.base import KaldiStep, kaldi


class DecodeChunk(KaldiStep):
    scores: File
    model: File
    graph: File
    decode: Decode

    class Outputs(Files):
        lattices: File

    def run(self, out: Outputs, job: Job) -> None:
        files = self.model.path, self.graph.path, self.scores.path, out.lattices.path
        decode_scores(kaldi(job), self.decode, *files)


class GmmDecodeChunk(KaldiStep):
    features: File
    model: File
    graph: File
    decode: Decode

    class Outputs(Files):
        lattices: File

    def run(self, out: Outputs, job: Job) -> None:
        files = self.model.path, self.graph.path, self.features.path, out.lattices.path
        decode_features(kaldi(job), self.decode, *files)


class RescoreChunk(KaldiStep):
    lattices: File
    old: File
    new: File

    class Outputs(Files):
        lattices: File

    def run(self, out: Outputs, job: Job) -> None:
        rescore(kaldi(job), self.lattices.path, self.old.path, self.new.path, out.lattices.path)
