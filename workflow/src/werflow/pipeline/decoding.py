"""Lattices for the dev and test sets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from werflow.common.errors import WerflowError
from werflow.engine.inputs import File
from werflow.pipeline.data.sets import Chunk, Corpus
from werflow.pipeline.data.sources import FRAMES_PER_SECOND
from werflow.pipeline.hmm import DecodingGraph, Hmm
from werflow.pipeline.lang import rescoring_lm
from werflow.pipeline.segments import decoded_chunks
from werflow.pipeline.training import TrainedModel
from werflow.steps.decoding import DecodeChunk, GmmDecodeChunk, RescoreChunk
from werflow.steps.lang import RescoringLm


@dataclass(frozen=True)
class NeuralRescoring:
    """What a neural LM's rescoring has had tuned on dev."""

    weights: File
    """The n-gram's, under which the N best paths are chosen."""
    share: File
    archive: File
    """The neural LM as an export holds it."""


@dataclass(frozen=True)
class System:
    """Something that recognises speech, and gets lines in `wer.txt` under its name."""

    name: str
    output: str
    corpus: Corpus
    graphs: dict[str, DecodingGraph]
    lattices: dict[str, list[list[File]]]
    """`lattices[set][system][chunk]`. Only a combination has several systems."""
    rescoring: RescoringLm.Outputs | None = None
    neural_lm: NeuralRescoring | None = None

    def segments(self, name: str) -> list[File]:
        """The segmenter's files for a set."""
        return [chunk.segments for chunk in decoded_chunks(self.corpus, name) if chunk.segments]


def chunk_lattices(model: TrainedModel, output: str, chunk: Chunk, graph: DecodingGraph) -> File:
    """A chunk's lattices, from one of the model's outputs."""
    return DecodeChunk(
        at={"output": output} | chunk.wildcards,
        size=chunk.frames,
        threads=chunk.threads,
        scores=model.forward(chunk, output),
        model=graph.model,
        graph=graph.hclg,
        decode=model.supervision.corpus.config.decode,
        segments=chunk.segments,
        frame_shift=model.frame_shift,
    ).out.lattices


def decode(name: str, corpus: Corpus, hmm: Hmm, model: TrainedModel) -> Iterator[System]:
    """A system for each of the model's decoded outputs."""
    config = corpus.config
    for index, output in enumerate(config.decoded_outputs):
        label = config.model.outputs[output].priors
        graphs = {set_name: hmm.graph(set_name, label) for set_name in config.decoded_sets}
        lattices = {
            set_name: [
                [chunk_lattices(model, output, c, graph) for c in decoded_chunks(corpus, set_name)]
            ]
            for set_name, graph in graphs.items()
        }
        yield System(f"{name}.{output}" if index else name, output, corpus, graphs, lattices)


def decode_by_gmm(corpus: Corpus, hmm: Hmm) -> System | None:
    """The last GMM as a system of its own, unless there is none or `gmm.decode` is off."""
    config = corpus.config
    if not ((gmm := hmm.gmm) and config.gmm.decode):
        return None
    graphs = dict.fromkeys(config.decoded_sets, gmm.graph)

    def lattices(chunk: Chunk) -> File:
        return GmmDecodeChunk(
            at=chunk.wildcards,
            size=chunk.frames,
            threads=chunk.threads,
            features=gmm.features(chunk, transcribed=False),
            model=graphs[chunk.set].model,
            graph=graphs[chunk.set].hclg,
            decode=config.gmm.search or config.decode,
            segments=chunk.segments,
            frame_shift=1 / FRAMES_PER_SECOND,
        ).out.lattices

    by_set = {name: [list(map(lattices, decoded_chunks(corpus, name)))] for name in graphs}
    return System("gmm", "gmm.model", corpus, graphs, by_set)


def rescored_lattices(system: System, chunk: Chunk, lattices: File) -> File:
    """A chunk's lattices under the system's larger n-gram, if it has one."""
    if not (lms := system.rescoring):
        return lattices
    at = {"output": system.output} | chunk.wildcards
    step = RescoreChunk(at=at, size=chunk.frames, lattices=lattices, old=lms.old, new=lms.new)
    return step.out.lattices


def rescore(system: System) -> System:
    """The system rescored with the config's larger language model, if it has one."""
    corpus, graph = system.corpus, next(iter(system.graphs.values()))
    given = corpus.config.rescore.replaces if corpus.config.rescore else None
    old, new = corpus.survey.file(given) if given else graph.lm, rescoring_lm(corpus)
    if not (old and new):
        return system
    lms = RescoringLm(old=old, new=new, words=graph.words, language=corpus.config.language).out
    system = replace(system, rescoring=lms)
    rescored = {
        name: [list(map(partial(rescored_lattices, system), decoded_chunks(corpus, name), chunks))]
        for name, (chunks,) in system.lattices.items()
    }
    return replace(system, lattices=rescored)


def combine(name: str, members: Sequence[System]) -> System:
    """A system of the members' lattices together, scored with the first one's settings."""

    def task(system: System) -> dict[str, tuple[str, str, bool]]:
        return {
            name: (
                system.corpus.references(name).digest,
                graph.vocabulary,
                bool(system.segments(name)),
            )
            for name, graph in system.graphs.items()
        }

    first = members[0]
    for member in members:
        if task(member) != task(first):
            raise WerflowError(
                f"combine.{name}: {member.name!r} and {first.name!r} differ in their dev and test "
                "sets, or in the words that they can recognise. Combine those that do not."
            )
    lattices = {n: [chunks for m in members for chunks in m.lattices[n]] for n in first.graphs}
    return System(name, "combined", first.corpus, first.graphs, lattices)
