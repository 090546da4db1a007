"""The runtime's own lines in `wer.txt`, from an experiment's export."""

from werflow.engine.inputs import File
from werflow.pipeline.data.sets import Chunk
from werflow.pipeline.scoring import Scored, errors_fields
from werflow.pipeline.segments import chunk_segments
from werflow.steps.publish import Export
from werflow.steps.runtime import RuntimeChunk, ScoreRuntime


def runtime_scores(scored: Scored, export: Export) -> list[ScoreRuntime]:
    """Plan the runtime's transcripts and scores on each dev and test set."""
    corpus = scored.system.corpus

    def text(chunk: Chunk) -> File:
        return RuntimeChunk(
            at=chunk.wildcards,
            size=chunk.frames,
            manifest=export.out.manifest,
            utterances=chunk_segments(corpus, chunk, next(iter(corpus.streams))).utterances,
        ).out.text

    return [
        ScoreRuntime(
            chunks=list(map(text, corpus.chunks(name))),
            weights=scored.weights,
            references=corpus.references(name),
            overlap=score.overlap,
            **errors_fields(corpus, scored.system.name, name),
        )
        for name, score in scored.sets.items()
    ]
