"""An experiment's results other than its scores."""

from werflow.engine.digests import digest_lines
from werflow.engine.inputs import Manifest
from werflow.pipeline.data.sets import Corpus
from werflow.pipeline.data.sources import FRAMES_PER_SECOND
from werflow.pipeline.decoding import System
from werflow.pipeline.gmm import Gmms
from werflow.pipeline.hmm import Hmm, TrainedHmm
from werflow.pipeline.lang import PlannedLang, estimated_lms, transcripts
from werflow.pipeline.training import TrainedModel
from werflow.pipeline.words import subword_units
from werflow.steps.publish import (
    AlignedFiles,
    Alignments,
    Arpa,
    Lang,
    Lattices,
    Perplexity,
    PublishModel,
    SaveOutput,
    Written,
)
from werflow_runtime.segments import Segment


def model(name: str, corpus: Corpus, trained: TrainedModel) -> PublishModel:
    return PublishModel(
        at={"system": name},
        model=trained.weights,
        history=trained.history,
        training_sets=corpus.config.use.train,
    )


def saved_outputs(name: str, corpus: Corpus, trained: TrainedModel) -> list[SaveOutput]:
    return [
        SaveOutput(
            at={"system": name, "set": set_name, "output": output},
            size=corpus.frames(set_name),
            scores=[
                trained.forward(chunk, output, packed=False) for chunk in corpus.chunks(set_name)
            ],
        )
        for output, wanted in corpus.config.model.outputs.items()
        for set_name in (corpus.config.decoded_sets if wanted.save else ())
    ]


def lattices(system: System) -> list[Lattices]:
    return [
        Lattices(
            at={"system": system.name, "set": name}, size=system.corpus.frames(name), chunks=chunks
        )
        for name, (chunks,) in system.lattices.items()
    ]


def lang(name: str, prepared: PlannedLang | None, hmm: Hmm) -> list[Lang]:
    if not (prepared and isinstance(hmm, TrainedHmm)):
        return []
    words, vocabulary = hmm.decoding_graph.words, prepared.vocabulary
    at = {"system": name}
    return [Lang(at=at, words=words, gmm=hmm.tied, vocabulary=vocabulary, phones=prepared.phones)]


def arpa(name: str, corpus: Corpus) -> list[Arpa]:
    return [Arpa(at={"system": name}, lm=lm) for lm in list(estimated_lms(corpus).values())[-1:]]


def perplexity(name: str, corpus: Corpus) -> list[Perplexity]:
    if not (lms := estimated_lms(corpus)):
        return []
    sets = (s for s in corpus.config.decoded_sets if any(u.text for u in corpus.utterances(s)))
    text = {set_name: transcripts(corpus, set_name) for set_name in sets}
    return [Perplexity(at={"system": name}, lms=lms, text=text, units=subword_units(corpus))]


def _segments(corpus: Corpus, name: str) -> Manifest[list[Segment]]:
    """A set's segments, with their recordings' names and lengths."""
    utterances = corpus.utterances(name)
    items = corpus.source(name, next(iter(corpus.streams))).items

    def segments() -> list[Segment]:
        spans, lengths = {}, dict[str, float]()
        for u in utterances:
            spans[u.id] = u.start, u.start + items[u.id].frames / FRAMES_PER_SECOND
            reached = max(lengths.get(u.recording_id, 0), spans[u.id][1])
            lengths[u.recording_id] = items[u.id].recording_seconds or reached
        return [
            Segment(
                u.id,
                u.speaker,
                audio=u.audio,
                span=spans[u.id],
                recording=u.recording_id,
                recording_seconds=lengths[u.recording_id],
                tier=u.tier,
            )
            for u in utterances
        ]

    def digest_them() -> str:
        """Lengths follow from the audio, which is in the key of the step's features."""
        return digest_lines(
            f"{u.id} {u.speaker} {u.recording or ''} {u.span or ''} {u.channel} {u.tier}"
            for u in utterances
        )

    digest = corpus.survey.once((corpus.usable(name), "segments"), digest_them)
    return Manifest(digest, segments, f"segments of {name}", kind="written segments")


def _written(corpus: Corpus, name: str) -> Written | None:
    if not (spelling := corpus.spelling):
        return None
    utterances = corpus.utterances(name)

    def gather() -> Manifest[dict[str, str]]:
        return Manifest.of({u.id: u.written or "" for u in utterances}, f"transcripts of {name}")

    return Written(
        text=corpus.survey.once((corpus.text_key(name), "as written"), gather), spelling=spelling
    )


def alignments(name: str, corpus: Corpus, gmms: Gmms | None) -> list[Alignments]:
    """Plan the last GMM's word and phone times for each set that has transcripts."""
    if not gmms:
        return []
    return [
        Alignments(
            at={"system": name, "set": set_name},
            size=corpus.frames(set_name),
            chunks=[
                AlignedFiles(
                    alignments=gmms.align(c),
                    transcripts=gmms.lang.transcripts(c),
                    features=gmms.features(c),
                )
                for c in corpus.labelled_chunks(set_name)
            ],
            model=gmms.final.model,
            segments=_segments(corpus, set_name),
            phones=gmms.lang.phones,
            written=_written(corpus, set_name),
            is_dev=set_name in corpus.config.use.dev,
        )
        for set_name in corpus.config.used_sets
        if any(utterance.text for utterance in corpus.utterances(set_name))
    ]
