"""A system under a pretrained language model, whose share of the LM's cost is chosen on dev."""

from dataclasses import replace

from werflow.engine.inputs import File
from werflow.pipeline.data.sets import Chunk
from werflow.pipeline.pretrained import model_files
from werflow.pipeline.scoring import Scored, score, scoring
from werflow.pipeline.segments import decoded_chunks
from werflow.steps.neural_lm import InterpolateChunk, Listed, NbestChunk, PackLm, TuneShare


def with_neural_lm(first: Scored) -> Scored:
    """The system rescored with the config's neural LM, if it has one, and scored again."""
    system, corpus, config = first.system, first.system.corpus, first.system.corpus.config
    if not config.neural_lm:
        return first
    files, count = model_files(corpus, "neural_lm"), config.neural_lm.nbest
    chunks = {
        name: list(zip(decoded_chunks(corpus, name), chunk_files, strict=True))
        for name, (chunk_files,) in system.lattices.items()
    }

    def lists(chunk: Chunk, lattices: File) -> File:
        return NbestChunk(
            at={"output": system.output} | chunk.wildcards,
            size=chunk.frames,
            threads=chunk.threads,
            files=files,
            lattices=lattices,
            words=system.graphs[chunk.set].words,
            weights=first.weights,
            count=count,
            ignore=config.score.ignore,
            language=config.language,
            device=config.device,
        ).out.lists

    dev = [
        Listed(
            chunks=[lists(*pair) for pair in chunks[name]],
            segments=system.segments(name),
            words=system.graphs[name].words,
            references=corpus.references(name),
        )
        for name in config.use.dev
    ]
    share = TuneShare(at={"output": system.output}, dev=dev, **dict(scoring(corpus))).out.share

    def interpolated(chunk: Chunk, lattices: File) -> File:
        at, listed = {"output": system.output} | chunk.wildcards, lists(chunk, lattices)
        step = InterpolateChunk(at=at, lattices=lattices, lists=listed, share=share)
        return step.out.lattices

    packed = PackLm(
        files=files, weights=first.weights, share=share, count=count, language=config.language
    )
    by_set = {name: [[interpolated(*pair) for pair in pairs]] for name, pairs in chunks.items()}
    return score(replace(system, lattices=by_set, neural_lm=packed.out.archive))
