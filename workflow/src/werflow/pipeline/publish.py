"""An experiment's results other than its scores."""

from pathlib import Path
from typing import Literal

from werflow.alignment.results import Placement
from werflow.engine.digests import digest_lines
from werflow.engine.inputs import File, Manifest
from werflow.inference.export import Aligning, Example, ExportSettings, Fmllr
from werflow.pipeline.data.sets import GMM_STREAM, Corpus
from werflow.pipeline.data.sources import FRAMES_PER_SECOND
from werflow.pipeline.decoding import System
from werflow.pipeline.gmm import Gmms
from werflow.pipeline.hmm import DecodingGraph, Hmm
from werflow.pipeline.lang import Lang as Language
from werflow.pipeline.lang import estimated_lms, transcripts
from werflow.pipeline.networks import own_archive
from werflow.pipeline.pretrained import cut_encoder
from werflow.pipeline.scoring import Scored
from werflow.pipeline.training import Model
from werflow.pipeline.words import subword_units
from werflow.steps.publish import (
    Alignments,
    Arpa,
    Export,
    Lang,
    Lattices,
    Perplexity,
    PublishModel,
    SaveOutput,
    Timed,
    Written,
)


def model(name: str, corpus: Corpus, trained: Model) -> PublishModel:
    return PublishModel(
        at={"system": name},
        model=trained.weights,
        history=trained.history,
        training_sets=corpus.config.use.train,
    )


def saved_outputs(name: str, corpus: Corpus, trained: Model) -> list[SaveOutput]:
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
    if not (made and hmm.tied):
        return []
    words, vocabulary = hmm.graph("", None).words, made.vocabulary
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


def _segments(corpus: Corpus, name: str) -> Manifest[list[Placement]]:
    """An utterance that is a whole recording gives that its name."""
    utterances, items = (
        corpus.utterances(name),
        corpus.source(name, next(iter(corpus.streams))).items,
    )

    def segments() -> list[Placement]:
        found, ends = [], dict[str, float]()
        for u in utterances:
            start = u.span[0] if u.span else 0.0
            item, recording = items[u.id], u.recording or u.id
            end = start + item.frames / FRAMES_PER_SECOND
            ends[recording] = item.recording_seconds or max(ends.get(recording, 0), end)
            found.append((u.id, u.speaker, recording, start, end))
        return [Placement(*each, ends[each[2]]) for each in found]

    def digest_them() -> str:
        """Lengths follow from the audio, which is in the key of the step's features."""
        return digest_lines(
            f"{u.id} {u.speaker} {u.recording or ''} {u.span or ''}" for u in utterances
        )

    digest = corpus.survey.once(("segments", id(items)), digest_them)
    return Manifest(digest, segments, f"segments of {name}")


def _written(corpus: Corpus, name: str) -> Written | None:
    if not (spelling := corpus.spelling):
        return None
    utterances = corpus.utterances(name)

    def gather() -> Manifest[dict[str, str]]:
        return Manifest.of({u.id: u.written or "" for u in utterances}, f"transcripts of {name}")

    return Written(
        text=corpus.survey.once(("as written", id(utterances)), gather), spelling=spelling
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
                Timed(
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


def _word_bounds(
    corpus: Corpus, graph: DecodingGraph
) -> tuple[Literal["lexicon", "phones"] | None, File | None]:
    """What tells where one word ends and the next begins."""
    if graph.lexicon:
        return "lexicon", graph.lexicon
    path = graph.hclg.path.with_name("phones") / "word_boundary.int"
    return ("phones", corpus.survey.file(path)) if path.exists() else (None, None)


def _archives(corpus: Corpus, name: str) -> dict[str, Example]:
    """How a set's streams were read, where that was not plainly from its `feats.scp`."""
    dataset = corpus.config.datasets[name]
    usual = Path(dataset.dir, "feats.scp").expanduser().absolute()
    return {
        stream: Example(
            scp=None if Path(given.scp).expanduser().absolute() == usual else given.scp,
            pipe=given.pipe,
        )
        for stream, given in dataset.archives.items()
        if stream in corpus.config.feature_streams
        and corpus.feature_settings(stream).type == "kaldi"
    }


def _whole(corpus: Corpus, model: File) -> File:
    """Elsewhere a given HMM counts by its structure alone, but a result holds its bytes."""
    return model if model.maker else corpus.survey.file(model.location)


def _aligning(gmms: Gmms | None) -> tuple[Aligning | None, dict[str, File | None]]:
    """Its files serve fMLLR too."""
    if not gmms:
        return None, {}
    corpus, config = gmms.corpus, gmms.corpus.config
    settings = Aligning(
        features=corpus.feature_settings(GMM_STREAM),
        context=config.gmm.lda.context,
        phones=gmms.lang.phones,
        spelling=corpus.spelling,
    )
    return settings, {
        "gmm": gmms.final.model,
        "gmm_tree": gmms.final.tree,
        "transform": gmms.transform,
        "unadapted": gmms.unadapted,
        "lexicon": corpus.survey.file(config.lexicon) if config.lexicon else None,
        "g2p": gmms.lang.g2p,
    }


def export(hmm: Hmm, aligner: Gmms | None, trained: Model, systems: list[Scored]) -> list[Export]:
    """The first decoded output, with the graph of the first test set."""
    if not systems:
        return []
    system, corpus = systems[0].system, systems[0].system.corpus
    config, lms = corpus.config, system.rescoring
    example = (config.test_sets or config.use.dev)[0]
    graph, gmms = system.graphs[example], hmm.gmms if config.adapted_streams else None
    own = hmm.gmm_graph if gmms and hmm.targets else None
    bounds_kind, bounds = _word_bounds(corpus, graph)
    libraries, members = own_archive(corpus)
    aligning, of_aligner = _aligning(aligner)
    sources = {
        "model": trained.weights,
        "transitions": _whole(corpus, graph.model),
        "graph": graph.hclg,
        "words": graph.words,
        "word_bounds": bounds,
        "old_lm": lms.old if lms else None,
        "new_lm": lms.new if lms else None,
        "neural_lm": system.neural_lm,
        "encoder": cut_encoder(corpus) if config.encoder else None,
        "gmm_graph": own.hclg if own else None,
        **of_aligner,
    }
    settings = ExportSettings(
        experiment=system.name,
        output=system.output,
        decode=config.decode,
        ignore=config.score.ignore,
        mbr=config.score.mbr,
        rescore=bool(lms),
        rounded_scores=True,
        fmllr=Fmllr(context=config.gmm.lda.context, phones=gmms.lang.phones) if gmms else None,
        word_bounds=bounds_kind,
        libraries=libraries,
        archives=_archives(corpus, example),
        frame_shift=hmm.subsampling / FRAMES_PER_SECOND,
        neural_lm=bool(system.neural_lm),
        encoder_frame_ms=config.encoder.frame_ms if config.encoder else None,
        own_gmm=bool(own),
        aligning=aligning,
    )
    step = Export(
        at={"system": system.name},
        sources={name: file for name, file in sources.items() if file},
        weights=systems[0].weights,
        own_code={name: corpus.survey.file(path) for name, path in members.items()},
        settings=settings,
    )
    return [step]
