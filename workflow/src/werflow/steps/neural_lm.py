"""Rescoring each lattice's best few paths with a pretrained language model."""

from functools import partial

from werflow.common.files import read_json, write_json
from werflow.corpus.text import Reference
from werflow.decoding import nbest
from werflow.decoding.lattices import packing, unpacked
from werflow.decoding.packed_lm import Rescoring, pack_lm
from werflow.engine.inputs import File, Manifest
from werflow.engine.step import Files, Job, Step, Value
from werflow.kaldi.vectors import read_symbols
from werflow.scoring.share import ListedUtterance, choose_share, listed_utterances
from werflow.steps.base import KaldiStep, kaldi, named_paths, paths
from werflow.steps.pretrained import ModelStep, folder_of
from werflow.steps.scoring import Scoring
from werflow.steps.segments import parts_in


def _weights(tuned: File) -> tuple[float, float]:
    chosen = read_json(tuned.path)
    return chosen["lm_weight"], chosen["penalty"]


class NbestChunk(ModelStep, KaldiStep):
    """Each lattice's N-best list, with its costs under the neural LM."""

    files: dict[str, File]
    lattices: File
    words: File
    weights: File
    """The n-gram's tuned weights, under which the paths are ranked."""
    count: int
    ignore: list[str]
    language: str | None

    class Outputs(Files):
        lists: File

    def run(self, out: Outputs, job: Job) -> None:
        from werflow.models.pretrained.lm import CausalLm
        from werflow.training.device import computing

        lattices = unpacked(kaldi(job), self.lattices.path)
        lists = nbest.nbest_lists(kaldi(job), lattices, _weights(self.weights), self.count)
        words = partial(nbest.spoken, read_symbols(self.words.path), self.ignore)
        with computing(self.device, job.threads) as device:
            lm = CausalLm(folder_of(self.files), device, self.language)
            write_json(out.lists.path, nbest.with_neural_costs(lists, words, lm.costs))


class Listed(Value):
    """A set's n-best lists."""

    chunks: list[File]
    segments: list[File]
    words: File
    references: Manifest[dict[str, Reference]]


class TuneShare(Step, Scoring):
    """The neural LM's share of the LM's cost, chosen on dev."""

    dev: list[Listed]

    class Outputs(Files):
        share: File

    def run(self, out: Outputs, job: Job) -> None:
        utterances: list[ListedUtterance] = []
        for dev in self.dev:
            words = partial(nbest.spoken, read_symbols(dev.words.path), self.score.ignore)
            lists = {k: v for path in paths(dev.chunks) for k, v in nbest.read_lists(path).items()}
            references = dev.references.read().values()
            utterances += listed_utterances(lists, references, parts_in(dev.segments), words)
        share, errors = choose_share(utterances, self.score, self.tokenizer())
        write_json(out.share.path, {"share": share, "errors": errors})


class InterpolateChunk(KaldiStep):
    """Lattices of the N-best paths, under the n-gram and the neural LM together."""

    lattices: File
    lists: File
    share: File

    class Outputs(Files):
        lattices: File

    def run(self, out: Outputs, job: Job) -> None:
        lists, share = nbest.read_lists(self.lists.path), read_json(self.share.path)["share"]
        lattices = unpacked(kaldi(job), self.lattices.path)
        with packing(kaldi(job), out.lattices.path) as rescored:
            nbest.interpolate(kaldi(job), lattices, lists, share, rescored)


class PackLm(Step):
    """The neural LM and its tuned settings as one file, for the export."""

    files: dict[str, File]
    weights: File
    share: File
    count: int
    language: str | None

    class Outputs(Files):
        archive: File

    def run(self, out: Outputs, job: Job) -> None:
        settings = Rescoring(
            weights=_weights(self.weights),
            share=read_json(self.share.path)["share"],
            count=self.count,
            language=self.language,
        )
        pack_lm(named_paths(self.files), settings, out.archive.path)
