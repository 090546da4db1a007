"""An experiment's errors on dev under harder conditions, from its export."""

from werflow.pipeline.data.sets import Corpus
from werflow.pipeline.scoring import scoring
from werflow.pipeline.segments import chunk_segments, segmenter
from werflow.steps.conditions import Conditions, ConditionsChunk
from werflow.steps.publish import Export


def conditions(corpus: Corpus, export: Export) -> list[Conditions]:
    """Plan the table for the first dev set, unless the model reads stored features."""
    if not segmenter(corpus):
        return []
    name, stream = corpus.config.use.dev[0], next(iter(corpus.streams))
    chunks = [
        ConditionsChunk(
            at=chunk.wildcards,
            size=chunk.frames,
            threads=chunk.threads,
            rate=max(map(corpus.sample_rate, corpus.streams)),
            manifest=export.out.manifest,
            utterances=chunk_segments(corpus, chunk, stream).utterances,
        ).out.text
        for chunk in corpus.chunks(name)
    ]
    references = corpus.references(name)
    return [Conditions(at=export.at, chunks=chunks, references=references, **dict(scoring(corpus)))]
