"""A chunk's segments, as the steps read them. Long audio is segmented before it is decoded."""

from dataclasses import replace
from itertools import chain

from werflow.engine.digests import digest_lines
from werflow.engine.inputs import Manifest
from werflow.pipeline.data.sets import Chunk, Corpus
from werflow.pipeline.data.sources import FRAMES_PER_SECOND
from werflow.steps.segments import ChunkSegments, SegmentChunk
from werflow_runtime.segments import Segment
from werflow_runtime.settings import Segmentation


def _utterances(corpus: Corpus, chunk: Chunk, stream: str) -> Manifest[list[Segment]]:
    source, speakers = corpus.source(chunk.set, stream), corpus.speakers(chunk, stream)
    items, audio = source.items, corpus.streams[stream].type != "kaldi"

    def located(utterance: Segment) -> Segment:
        item = items[utterance.id]
        return Segment(
            utterance.id,
            speakers[utterance.id],
            audio=item.source,
            span=utterance.span if audio else None,
            place=item.place,
            recording_seconds=item.recording_seconds,
            varies=not item.steady,
        )

    def parts() -> dict[str, str]:
        return {u.id: f"{speakers[u.id]} {items[u.id].digest}" for u in chunk.utterances}

    def stamps() -> dict[str, str]:
        files = (items[utterance.id].files for utterance in chunk.utterances)
        return corpus.survey.stamps(chain(source.declared, *files))

    digest = digest_lines(map(" ".join, parts().items()))
    unit = f"utterances of {chunk.set}"
    return Manifest(
        digest, lambda: list(map(located, chunk.utterances)), unit, parts, stamps, kind="chunk"
    )


def chunk_segments(corpus: Corpus, chunk: Chunk, stream: str) -> ChunkSegments:
    """The segments that one stream of a chunk's features is made for."""
    origin = (corpus.origin(chunk.set, stream), bool(corpus.given_cmvn(chunk.set, stream)))
    utterances = corpus.shared(chunk, origin, lambda: _utterances(corpus, chunk, stream))
    return ChunkSegments(utterances=utterances, cut=chunk.segments)


def segmenter(corpus: Corpus) -> Segmentation | None:
    """The segmenter's settings. None if a stream is read from archives, which cannot be cut."""
    stored = any(stream.type == "kaldi" for stream in corpus.streams.values())
    return None if stored else Segmentation()


def long_utterances(corpus: Corpus, name: str) -> set[str]:
    """The ids of a set's utterances that are cut before they are aligned or decoded."""
    if not (settings := segmenter(corpus)):
        return set()
    stream = next(iter(corpus.streams))
    items = corpus.source(name, stream).items

    def find() -> set[str]:
        lengths = {item.frames for item in items.values()}
        long = {frames for frames in lengths if settings.cuts(frames / FRAMES_PER_SECOND)}
        return {key for key, item in items.items() if item.frames in long}

    return corpus.survey.once(("long", corpus.origin(name, stream)), find)


def segmented(corpus: Corpus, chunk: Chunk, settings: Segmentation) -> Chunk:
    """The chunk with its long utterances cut into their stretches of speech."""
    step = SegmentChunk(
        at=chunk.wildcards,
        size=chunk.frames,
        threads=chunk.threads,
        utterances=chunk_segments(corpus, chunk, next(iter(corpus.streams))).utterances,
        segmenter=settings,
    )
    return replace(chunk, segments=step.out.segments, variant="segmented")


def decoded_chunks(corpus: Corpus, name: str) -> list[Chunk]:
    """A set's chunks as `transcribe` would segment them, which no transcript has a say in."""
    if not (settings := segmenter(corpus)):
        return list(corpus.chunks(name))
    items, long = (
        corpus.source(name, next(iter(corpus.streams))).items,
        long_utterances(corpus, name),
    )
    return [
        segmented(corpus, chunk, settings)
        if any(u.id in long or items[u.id].steady for u in chunk.utterances)
        else chunk
        for chunk in corpus.chunks(name)
    ]
