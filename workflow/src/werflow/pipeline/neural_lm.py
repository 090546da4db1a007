"""A system under a pretrained language model, whose share of the LM's cost is chosen on dev."""

from dataclasses import replace

from werflow.engine.inputs import File
from werflow.pipeline.data.sets import Chunk
from werflow.pipeline.decoding import NeuralRescoring, System
from werflow.pipeline.pretrained import model_files
from werflow.pipeline.scoring import Scored, score, scoring
from werflow.pipeline.segments import decoded_chunks
from werflow.steps.neural_lm import InterpolateChunk, Listed, NbestChunk, PackLm, TuneShare


def _lists(system: System, weights: File, chunk: Chunk, lattices: File) -> File:
    """A chunk's N-best lists, with their costs under the neural LM."""
    config = system.corpus.config
    assert config.neural_lm
    return NbestChunk(
        at={"output": system.output} | chunk.wildcards,
        size=chunk.frames,
        threads=chunk.threads,
        files=model_files(system.corpus, "neural_lm"),
        lattices=lattices,
        words=system.graphs.get(chunk.set, system.graphs[config.use.dev[0]]).words,
        weights=weights,
        count=config.neural_lm.nbest,
        ignore=config.score.ignore,
        language=config.language,
        device=config.device,
    ).out.lists


def neural_lattices(system: System, chunk: Chunk, lattices: File) -> File:
    """A chunk's lattices under the system's neural LM, if it has one."""
    if not (tuned := system.neural_lm):
        return lattices
    at = {"output": system.output} | chunk.wildcards
    lists = _lists(system, tuned.weights, chunk, lattices)
    return InterpolateChunk(at=at, lattices=lattices, lists=lists, share=tuned.share).out.lattices


def with_neural_lm(first: Scored) -> Scored:
    """The system rescored with the config's neural LM, if it has one, and scored again."""
    system, corpus, config = first.system, first.system.corpus, first.system.corpus.config
    if not config.neural_lm:
        return first
    chunks = {
        name: list(zip(decoded_chunks(corpus, name), chunk_files, strict=True))
        for name, (chunk_files,) in system.lattices.items()
    }
    dev = [
        Listed(
            chunks=[_lists(system, first.weights, *pair) for pair in chunks[name]],
            segments=system.segments(name),
            words=system.graphs[name].words,
            references=corpus.references(name),
        )
        for name in config.use.dev
    ]
    share = TuneShare(at={"output": system.output}, dev=dev, **dict(scoring(corpus))).out.share
    packed = PackLm(
        files=model_files(corpus, "neural_lm"),
        weights=first.weights,
        share=share,
        count=config.neural_lm.nbest,
        language=config.language,
    )
    system = replace(system, neural_lm=NeuralRescoring(first.weights, share, packed.out.archive))
    lattices = {
        name: [[neural_lattices(system, *pair) for pair in pairs]] for name, pairs in chunks.items()
    }
    return score(replace(system, lattices=lattices))
