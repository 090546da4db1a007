"""A published recogniser's own transcripts, scored beside the experiments."""

from collections.abc import Mapping

from werflow.engine.digests import digest_value
from werflow.engine.inputs import File
from werflow.pipeline.data.sets import Chunk, Corpus
from werflow.pipeline.features import shared_sources
from werflow.pipeline.pretrained import model_files
from werflow.pipeline.scoring import scoring
from werflow.steps.baseline import RecogniseChunk, ScoreBaseline


def _scores(name: str, corpus: Corpus) -> list[ScoreBaseline]:
    config, files = corpus.config, model_files(corpus, "baseline")
    stream = next(key for key, each in corpus.streams.items() if each.type != "kaldi")

    def text(chunk: Chunk) -> File:
        return RecogniseChunk(
            at=chunk.wildcards,
            size=chunk.frames,
            threads=chunk.threads,
            files=files,
            utterances=shared_sources(corpus, chunk, stream),
            language=config.language,
            device=config.device,
        ).out.text

    return [
        ScoreBaseline(
            at={"system": name, "set": each},
            chunks=list(map(text, corpus.chunks(each))),
            references=corpus.references(each),
            role="dev" if each in config.use.dev else "test",
            **dict(scoring(corpus)),
        )
        for each in config.decoded_sets
    ]


def baselines(corpora: Mapping[str, Corpus]) -> dict[str, list[ScoreBaseline]]:
    """Each distinct one, under the first experiment that asks for it."""
    distinct: dict[str, tuple[str, list[ScoreBaseline]]] = {}
    for name, corpus in corpora.items():
        if corpus.config.baseline:
            steps = _scores(name, corpus)
            unnamed = (step.made_from() | {"at": step.at["set"]} for step in steps)
            distinct.setdefault(digest_value([*unnamed]), (name, steps))
    return dict(distinct.values())
