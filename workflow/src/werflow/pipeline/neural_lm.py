"""A system under a pretrained language model, whose share of the LM's cost is chosen on dev."""

from dataclasses import replace

from werflow.engine.inputs import File
from werflow.pipeline.data.sets import Chunk
from werflow.pipeline.pretrained import model_files
from werflow.pipeline.scoring import Scored, score, scoring
from werflow.pipeline.segments import decoded_chunks
from werflow.steps.neural_lm import InterpolateChunk, Listed, NbestChunk, PackLm, TuneShare


def with_neural_lm(first: Scored) -> Scored:
    system, corpus, config = first.system, first.system.corpus, first.system.corpus.config
    if not config.neural_lm:
        return first
    files, count = model_files(corpus, "neural_lm"), config.neural_lm.nbest
    chunks = {
        name: list(zip(decoded_chunks(corpus, name), own, strict=True))
        for name, (own,) in system.lattices.items()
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
            chunks=[lists(*each) for each in chunks[name]],
            segments=system.segments(name),
            words=system.graphs[name].words,
            references=corpus.references(name),
        )
        for name in config.use.dev
    ]
    share = TuneShare(at={"output": system.output}, dev=dev, **dict(scoring(corpus))).out.share

    def again(chunk: Chunk, lattices: File) -> File:
        at, listed = {"output": system.output} | chunk.wildcards, lists(chunk, lattices)
        step = InterpolateChunk(at=at, lattices=lattices, lists=listed, share=share)
        return step.out.lattices

    packed = PackLm(
        files=files, weights=first.weights, share=share, count=count, language=config.language
    )
    made = {name: [[again(*each) for each in own]] for name, own in chunks.items()}
    return score(replace(system, lattices=made, neural_lm=packed.out.archive))
