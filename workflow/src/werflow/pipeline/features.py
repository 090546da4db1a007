"""A chunk's features, from audio or from Kaldi's archives."""

from werflow.config.data import MAIN_STREAM
from werflow.engine.digests import digest_lines
from werflow.engine.inputs import File, Manifest
from werflow.pipeline.data.sets import GMM_STREAM, Chunk, Corpus
from werflow.pipeline.segments import chunk_segments
from werflow.steps.features import Features, TrainingFeatures


def _cmvn(corpus: Corpus, chunk: Chunk, stream: str) -> Manifest[dict[str, str]] | None:
    if not (source := corpus.given_cmvn(chunk.set, stream)):
        return None
    used = {u.speaker: source.items[u.speaker] for u in chunk.utterances}
    return Manifest(
        digest_lines(f"{speaker} {item.digest}" for speaker, item in used.items()),
        lambda: {speaker: item.source for speaker, item in used.items()},
        f"speakers' statistics of {chunk.set}",
        lambda: {speaker: item.digest for speaker, item in used.items()},
        lambda: corpus.survey.stamps(item.files[0] for item in used.values()),
        kind="cmvn",
    )


def _pipe(corpus: Corpus, name: str, stream: str) -> Manifest[str] | None:
    if not (pipe := corpus.pipe(name, stream)):
        return None
    survey, behind = corpus.survey, corpus.pipe_files(name, stream)
    files = [*behind.by_text[pipe].files, *behind.declared]
    return Manifest(
        behind.by_text[pipe].digest,
        lambda: pipe,
        parts=lambda: {f"the pipe of {name}": pipe} | {f: survey.facts.digest(f) for f in files},
        stamps=lambda: survey.stamps(files),
        kind="pipe",
    )


def features(corpus: Corpus, chunk: Chunk, stream: str) -> File:
    """Plan one stream of a chunk's features."""
    same = corpus.streams[stream] == corpus.streams.get(MAIN_STREAM)
    for_gmm = corpus.streams[stream] == corpus.streams.get(GMM_STREAM)
    if stream == GMM_STREAM and same and not corpus.config.datasets[chunk.set].archives:
        stream = MAIN_STREAM
    copied = chunk.perturbation or not (for_gmm or chunk.set in corpus.config.decoded_sets)
    return (TrainingFeatures if copied and corpus.compact(stream) else Features)(
        at={"stream": stream} | chunk.wildcards,
        size=chunk.frames,
        segments=chunk_segments(corpus, chunk, stream),
        features=corpus.feature_settings(stream),
        cmvn=_cmvn(corpus, chunk, stream),
        pipe=_pipe(corpus, chunk.set, stream),
        perturb=chunk.perturbation,
    ).out.features
