"""Long recordings are cut by alignment, wherever their transcripts are needed as labels."""

from bisect import bisect
from dataclasses import replace
from itertools import accumulate

from werflow.engine.digests import digest_lines
from werflow.engine.inputs import File, Manifest
from werflow.pipeline.data.sets import GMM_STREAM, Chunk, Corpus
from werflow.pipeline.data.sources import Item
from werflow.pipeline.features import features
from werflow.pipeline.lang import PlannedLang
from werflow.pipeline.segments import long_utterances
from werflow.steps.cutting import CutRecordings, TrainRough
from werflow.steps.gmm import Gmm, TranscribedSpeech
from werflow_runtime.segments import Segment

ROUGH_FRAMES = 180_000  # half an hour


def _items(corpus: Corpus, name: str) -> dict[str, Item]:
    return corpus.source(name, GMM_STREAM).items


def _long(corpus: Corpus, name: str) -> set[str]:
    """The long utterances that have a transcript."""
    long = long_utterances(corpus, name)
    return {u.id for u in corpus.utterances(name) if u.text and u.id in long} if long else long


def _first_speech(corpus: Corpus) -> list[Chunk]:
    """The shortest of the training utterances, which a flat start aligns best."""
    ordered = sorted(
        (_items(corpus, name)[u.id].frames, name, u.id)
        for name in corpus.config.use.train
        for u in corpus.utterances(name)
        if u.text
    )
    totals = list(accumulate(frames for frames, _, _ in ordered))
    chosen = {(name, key) for _, name, key in ordered[: bisect(totals, ROUGH_FRAMES) + 1]}
    chunks = []
    for name in corpus.config.use.train:
        if short := [u for u in corpus.utterances(name) if (name, u.id) in chosen]:
            like = corpus.chunks(name)[0]
            layout = (*like.layout, digest_lines(u.id for u in short))
            chunks.append(
                replace(like, utterances=short, layout=layout, frames=ROUGH_FRAMES, variant="rough")
            )
    return chunks


def _rough_gmm(corpus: Corpus, lang: PlannedLang) -> Gmm:
    speech = [
        TranscribedSpeech(
            features=features(corpus, chunk, GMM_STREAM), transcripts=lang.transcripts(chunk)
        )
        for chunk in _first_speech(corpus)
    ]
    rough = TrainRough(chunks=speech, phones=lang.phones, size=ROUGH_FRAMES).out
    return Gmm(model=rough.model, tree=rough.tree)


def _recordings(corpus: Corpus, chunk: Chunk, long: set[str]) -> Manifest[list[Segment]]:
    items = _items(corpus, chunk.set)
    recordings = [
        Segment(u.id, u.speaker, u.written or u.text, u.audio, u.span, u.place)
        for u in chunk.utterances
        if u.id in long
    ]
    return Manifest(
        digest_lines(f"{u.id} {u.speaker} {items[u.id].digest} {u.text}" for u in recordings),
        lambda: recordings,
        f"long recordings of {chunk.set}",
        stamps=lambda: corpus.survey.stamps(path for u in recordings for path in items[u.id].files),
        kind="long recordings",
    )


def cut_long_recordings(corpus: Corpus, lang: PlannedLang) -> Corpus:
    """The corpus, whose `labelled_chunks` now have segments in place of long recordings."""
    long = {name: _long(corpus, name) for name in corpus.config.used_sets}
    if not any(long.values()):
        return corpus
    gmm = _rough_gmm(corpus, lang)

    def segments(chunk: Chunk) -> File:
        return CutRecordings(
            at=chunk.wildcards,
            size=chunk.frames,
            threads=chunk.threads,
            recordings=_recordings(corpus, chunk, long[chunk.set]),
            transcripts=lang.transcripts(chunk),
            spelling=corpus.spelling,
            gmm=gmm,
            features=corpus.feature_settings(GMM_STREAM),
            phones=lang.phones,
        ).out.segments

    cut = {
        (name, chunk.number): segments(chunk)
        for name, keys in long.items()
        for chunk in corpus.chunks(name)
        if any(utterance.id in keys for utterance in chunk.utterances)
    }
    return replace(corpus, cut_by_text=cut)
