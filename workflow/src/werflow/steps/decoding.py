"""Lattices, from a network's scores or by the GMM, and their rescoring."""

from werflow.common.screen import with_progress
from werflow.config.recognition import Decode
from werflow.decoding import scores
from werflow.decoding.lattices import packing, unpacked
from werflow.decoding.rescoring import rescore
from werflow.decoding.search import decode_features, decode_scores
from werflow.engine.inputs import File
from werflow.engine.step import Files, Job
from werflow.kaldi import ark
from werflow.steps.base import KaldiStep, kaldi


def _named(step: KaldiStep) -> str:
    return f"Decoding {step.at['set']}, chunk {step.at['chunk']}"


class DecodeChunk(KaldiStep):
    scores: File
    model: File
    graph: File
    decode: Decode

    class Outputs(Files):
        lattices: File

    def run(self, out: Outputs, job: Job) -> None:
        source = self.scores.path
        heard = with_progress(_named(self), scores.read_scores(source), scores.count_frames(source))
        with packing(kaldi(job), out.lattices.path) as made:
            decode_scores(kaldi(job), self.decode, self.model.path, self.graph.path, heard, made)


class GmmDecodeChunk(KaldiStep):
    features: File
    model: File
    graph: File
    decode: Decode

    class Outputs(Files):
        lattices: File

    def run(self, out: Outputs, job: Job) -> None:
        source = self.features.path
        heard = with_progress(_named(self), ark.read_ark(source), ark.count_frames(source))
        with packing(kaldi(job), out.lattices.path) as made:
            decode_features(kaldi(job), self.decode, self.model.path, self.graph.path, heard, made)


class RescoreChunk(KaldiStep):
    lattices: File
    old: File
    new: File

    class Outputs(Files):
        lattices: File

    def run(self, out: Outputs, job: Job) -> None:
        lattices = unpacked(kaldi(job), self.lattices.path)
        with packing(kaldi(job), out.lattices.path) as made:
            rescore(kaldi(job), lattices, self.old.path, self.new.path, made)
