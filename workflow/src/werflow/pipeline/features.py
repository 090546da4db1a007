"""A chunk's features, from audio or from Kaldi's archives."""

from itertools import chain

from werflow.config.data import MAIN_STREAM
from werflow.engine.digests import digest_lines
from werflow.engine.inputs import File, Manifest
from werflow.features.extractors import Perturbation
from werflow.features.streams import FeatureSource
from werflow.pipeline.data.sets import GMM_STREAM, Chunk, Corpus
from werflow.steps.features import Features


def feature_sources(corpus: Corpus, chunk: Chunk, stream: str) -> Manifest[list[FeatureSource]]:
    source, members = corpus.source(chunk.set, stream), chunk.utterances
    items = source.items
    groups, audio = corpus.cmvn_groups(chunk, stream), corpus.streams[stream].type != "kaldi"

    def sources() -> list[FeatureSource]:
        found = ((u, items[u.id], u.span if audio else None) for u in members)
        return [FeatureSource(u.id, groups[u.id], i.source, span, i.place) for u, i, span in found]

    return Manifest(
        digest_lines(f"{u.id} {groups[u.id]} {items[u.id].digest}" for u in members),
        sources,
        f"utterances of {chunk.set}",
        lambda: {u.id: f"{groups[u.id]} {items[u.id].digest}" for u in members},
        lambda: corpus.survey.stamps(chain(source.declared, *(items[u.id].files for u in members))),
    )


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
    )


def _pipe(corpus: Corpus, name: str, stream: str) -> Manifest[str] | None:
    if not (pipe := corpus.pipe(name, stream)):
        return None
    survey, behind = corpus.survey, corpus.pipe_files(name, stream)
    files = [*behind.each[pipe].files, *behind.declared]
    return Manifest(
        behind.each[pipe].digest,
        lambda: pipe,
        parts=lambda: {f"the pipe of {name}": pipe} | {f: survey.facts.digest(f) for f in files},
        stamps=lambda: survey.stamps(files),
    )


def shared_sources(corpus: Corpus, chunk: Chunk, stream: str) -> Manifest[list[FeatureSource]]:
    origin = (id(corpus.source(chunk.set, stream)), corpus.streams[stream].cmvn)
    return corpus.shared(chunk, origin, lambda: feature_sources(corpus, chunk, stream))


def perturbation(chunk: Chunk) -> Perturbation | None:
    return Perturbation(speed=chunk.speed, volume=chunk.volume) if chunk.perturbed else None


def features(corpus: Corpus, chunk: Chunk, stream: str) -> File:
    same = corpus.streams[stream] == corpus.streams.get(MAIN_STREAM)
    if stream == GMM_STREAM and same and not corpus.config.datasets[chunk.set].archives:
        stream = MAIN_STREAM
    return Features(
        at={"stream": stream} | chunk.wildcards,
        size=chunk.frames,
        utterances=shared_sources(corpus, chunk, stream),
        features=corpus.feature_settings(stream),
        cmvn=_cmvn(corpus, chunk, stream),
        pipe=_pipe(corpus, chunk.set, stream),
        perturb=perturbation(chunk),
        segments=chunk.segments,
    ).out.features


def speakers(corpus: Corpus, chunk: Chunk) -> Manifest[dict[str, str]]:
    """Who each utterance is adapted with."""
    groups, unit = corpus.speaker_groups(chunk.set), f"utterances' speakers of {chunk.set}"
    return corpus.shared(
        chunk,
        ("speakers",),
        lambda: Manifest.of({u.id: groups[u.id] for u in chunk.utterances}, unit),
    )
