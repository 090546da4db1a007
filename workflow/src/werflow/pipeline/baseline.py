"""A published recogniser's own transcripts, scored beside the experiments."""

from collections.abc import Mapping

from werflow.engine.digests import digest_value
from werflow.engine.inputs import File
from werflow.pipeline.data.sets import Chunk, Corpus
from werflow.pipeline.pretrained import model_files
from werflow.pipeline.scoring import errors_fields
from werflow.pipeline.segments import chunk_segments
from werflow.steps.baseline import RecogniseChunk, ScoreBaseline


def _scores(experiment: str, corpus: Corpus) -> list[ScoreBaseline]:
    """Plan the baseline's transcripts and scores on each dev and test set."""
    config, files = corpus.config, model_files(corpus, "baseline")
    stream = next(name for name, features in corpus.streams.items() if features.type != "kaldi")

    def text(chunk: Chunk) -> File:
        return RecogniseChunk(
            at=chunk.wildcards,
            size=chunk.frames,
            threads=chunk.threads,
            files=files,
            utterances=chunk_segments(corpus, chunk, stream).utterances,
            language=config.language,
            device=config.device,
        ).out.text

    return [
        ScoreBaseline(
            chunks=list(map(text, corpus.chunks(name))),
            references=corpus.references(name),
            **errors_fields(corpus, experiment, name),
        )
        for name in config.decoded_sets
    ]


def baselines(corpora: Mapping[str, Corpus]) -> dict[str, list[ScoreBaseline]]:
    """The scores of each distinct baseline, under the first experiment that asks for it."""
    distinct: dict[str, tuple[str, list[ScoreBaseline]]] = {}
    for name, corpus in corpora.items():
        if corpus.config.baseline:
            steps = _scores(name, corpus)
            unnamed = (step.made_from() | {"at": step.at["set"]} for step in steps)
            distinct.setdefault(digest_value([*unnamed]), (name, steps))
    return dict(distinct.values())
