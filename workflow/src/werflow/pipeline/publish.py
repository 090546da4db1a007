"""An experiment's results other than its scores."""

from werflow.engine.digests import digest_lines
from werflow.engine.inputs import Manifest
from werflow.pipeline.data.sets import Corpus
from werflow.pipeline.data.sources import FRAMES_PER_SECOND
from werflow.pipeline.decoding import System
from werflow.pipeline.gmm import Gmms
from werflow.pipeline.hmm import Hmm, TrainedHmm
from werflow.pipeline.lang import Lang as Language
from werflow.pipeline.lang import estimated_lms, transcripts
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
            at={"system": name, "set": each, "output": output},
            size=corpus.frames(each),
            scores=[trained.forward(chunk, output, packed=False) for chunk in corpus.chunks(each)],
        )
        for output, wanted in corpus.config.model.outputs.items()
        for each in (corpus.config.decoded_sets if wanted.save else ())
    ]


def lattices(system: System) -> list[Lattices]:
    return [
        Lattices(
            at={"system": system.name, "set": name}, size=system.corpus.frames(name), chunks=own
        )
        for name, (own,) in system.lattices.items()
    ]


def lang(name: str, made: Language | None, hmm: Hmm) -> list[Lang]:
    if not (made and isinstance(hmm, TrainedHmm)):
        return []
    words, vocabulary = hmm.decoding_graph.words, made.vocabulary
    at = {"system": name}
    return [Lang(at=at, words=words, gmm=hmm.tied, vocabulary=vocabulary, phones=made.phones)]


def arpa(name: str, corpus: Corpus) -> list[Arpa]:
    return [Arpa(at={"system": name}, lm=lm) for lm in list(estimated_lms(corpus).values())[-1:]]


def perplexity(name: str, corpus: Corpus) -> list[Perplexity]:
    if not (lms := estimated_lms(corpus)):
        return []
    sets = (s for s in corpus.config.decoded_sets if any(u.text for u in corpus.utterances(s)))
    text = {each: transcripts(corpus, each) for each in sets}
    return [Perplexity(at={"system": name}, lms=lms, text=text, units=subword_units(corpus))]


def _segments(corpus: Corpus, name: str) -> Manifest[list[Segment]]:
    """An utterance that is a whole recording gives that its name."""
    utterances, items = (
        corpus.utterances(name),
        corpus.source(name, next(iter(corpus.streams))).items,
    )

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
    """By the last GMM, for each set that has transcripts."""
    if not gmms:
        return []
    return [
        Alignments(
            at={"system": name, "set": each},
            size=corpus.frames(each),
            chunks=[
                AlignedFiles(
                    alignments=gmms.align(c),
                    transcripts=gmms.lang.transcripts(c),
                    features=gmms.features(c),
                )
                for c in corpus.labelled_chunks(each)
            ],
            model=gmms.final.model,
            segments=_segments(corpus, each),
            phones=gmms.lang.phones,
            written=_written(corpus, each),
        )
        for each in corpus.config.used_sets
        if any(utterance.text for utterance in corpus.utterances(each))
    ]
