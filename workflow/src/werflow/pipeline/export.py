"""An experiment's export: the settings of the stages that decoded dev and test, and their files."""

from pathlib import Path

from werflow import __version__
from werflow.alignment.settings import AlignerSettings
from werflow.engine.inputs import File, Manifest
from werflow.pipeline.calibration import calibration, word_bounds, word_reader
from werflow.pipeline.data.sets import GMM_STREAM, Corpus
from werflow.pipeline.gmm import Gmms
from werflow.pipeline.hmm import Hmm, TrainedHmm, gmm_of
from werflow.pipeline.networks import own_archive
from werflow.pipeline.pretrained import cut_encoder
from werflow.pipeline.scoring import Scored
from werflow.pipeline.segments import chunk_segments, decoded_chunks, segmenter
from werflow.pipeline.training import TrainedModel
from werflow.steps.publish import Export
from werflow_runtime.manifest import (
    Fmllr,
    FrontEndSettings,
    NetworkSettings,
    Rescorer,
    Stages,
    StoredExample,
)
from werflow_runtime.phone_set import PhoneSet
from werflow_runtime.segments import Segment


def _example(corpus: Corpus, name: str, stream: str) -> StoredExample | None:
    """How a set's stored features were read, if that was not plainly from its `feats.scp`."""
    dataset = corpus.config.datasets[name]
    if corpus.streams[stream].type != "kaldi" or not (given := dataset.archives.get(stream)):
        return None
    usual = Path(dataset.dir, "feats.scp").expanduser().absolute()
    scp = None if Path(given.scp).expanduser().absolute() == usual else given.scp
    return StoredExample(scp=scp, pipe=given.pipe)


def _front_end(corpus: Corpus, hmm: Hmm, name: str, stream: str) -> FrontEndSettings:
    config = corpus.config
    if stream in config.adapted_streams:
        fmllr = Fmllr(
            context=config.gmm.lda.context,
            silence=gmm_of(hmm).gmms.lang.phones.silence_list,
            model="gmm.mdl",
            graph="HCLG.fst" if config.model.objective == "frames" else "gmm.fst",
        )
        return FrontEndSettings(features=corpus.feature_settings(GMM_STREAM), fmllr=fmllr)
    encoder = config.encoder if stream in config.encoded_streams else None
    return FrontEndSettings(
        features=corpus.feature_settings(stream),
        repeated=bool(encoder and encoder.frame_ms == 10),
        example=_example(corpus, name, stream),
    )


def _aligner_settings(gmms: Gmms) -> AlignerSettings:
    return AlignerSettings(
        features=gmms.corpus.feature_settings(GMM_STREAM),
        context=gmms.corpus.config.gmm.lda.context,
        phones=gmms.lang.phones,
        spelling=gmms.corpus.spelling,
    )


def _gmm_files(gmms: Gmms) -> dict[str, File | None]:
    """The files that an export needs for forced alignment and fMLLR."""
    lexicon = gmms.corpus.config.lexicon
    return {
        "gmm.mdl": gmms.final.model,
        "gmm.tree": gmms.final.tree,
        "final.mat": gmms.transform,
        "final.alimdl": gmms.unadapted,
        "lexicon.txt": gmms.corpus.survey.file(lexicon) if lexicon else None,
        "g2p.npz": gmms.lang.g2p,
    }


def _phone_set(gmms: Gmms) -> PhoneSet:
    phones, config = gmms.lang.phones, gmms.corpus.config
    return PhoneSet(
        numbers={name: phones.spell([name] * 3) + phones.spell([name]) for name in phones.names},
        silence=phones.spell([phones.silence])[0],
        letters=not config.lexicon,
        sounds=config.sounds,
        ctc=config.model.objective == "ctc",
    )


def _first_audio(corpus: Corpus, name: str) -> Manifest[list[Segment]]:
    """The utterances of a set's first chunk."""
    return chunk_segments(corpus, corpus.chunks(name)[0], next(iter(corpus.streams))).utterances


def export(hmm: Hmm, aligner: Gmms | None, trained: TrainedModel, scored: Scored) -> Export:
    """Of one decoded output, with the graph of the first test set."""
    system, corpus = scored.system, scored.system.corpus
    config, lms = corpus.config, system.rescoring
    graph = system.graphs[example := (config.test_sets or config.use.dev)[0]]
    gmm_graph = (
        gmm_of(hmm).graph if config.adapted_streams and trained.supervision.sequence else None
    )
    (bounds_kind, bounds), (libraries, members) = word_bounds(corpus, graph), own_archive(corpus)
    files = {
        "model.safetensors": trained.weights,
        # Elsewhere a given HMM counts by its structure alone, but an export holds its bytes.
        "final.mdl": graph.model if graph.model.maker else corpus.survey.file(graph.model.location),
        "HCLG.fst": graph.hclg,
        "words.txt": graph.words,
        "word_bounds.int": bounds,
        "G.fst": lms.old if lms else None,
        "G.carpa": lms.new if lms else None,
        "neural_lm.zip": system.neural_lm.archive if system.neural_lm else None,
        "encoder.safetensors": cut_encoder(corpus) if config.encoder else None,
        "gmm.fst": gmm_graph.hclg if gmm_graph else None,
    } | (_gmm_files(aligner) if aligner else {})
    rescorers: dict[Rescorer, object] = {"ngram": lms, "neural": system.neural_lm}
    stages = Stages(
        werflow=__version__,
        experiment=system.name,
        segmenter=segmenter(corpus),
        front_ends={
            name: _front_end(corpus, hmm, example, name) for name in config.feature_streams
        },
        network=NetworkSettings(
            output=system.output, frame_shift=trained.frame_shift, libraries=libraries
        ),
        decode=config.decode,
        rescorers=[name for name, lm in rescorers.items() if lm],
        mbr=config.score.mbr,
        ignore=config.score.ignore,
        word_bounds=bounds_kind,
        aligning=_aligner_settings(aligner).model_dump(mode="json") if aligner else None,
    )
    reader = word_reader(scored, trained.frame_shift)
    fitted = calibration(scored, reader) if reader else None
    return Export(
        at={"system": system.name},
        files={name: file for name, file in files.items() if file},
        weights=scored.weights,
        own_code={name: corpus.survey.file(path) for name, path in members.items()},
        stages=stages,
        calibration=fitted.calibration if fitted else None,
        dev_audio=_first_audio(corpus, config.use.dev[0]),
        training_audio=_first_audio(corpus, config.use.train[0]) if segmenter(corpus) else None,
        dev=trained.decoded_table(decoded_chunks(corpus, config.use.dev[0])[0]),
        tree=hmm.tied.tree if isinstance(hmm, TrainedHmm) else None,
        phone_set=_phone_set(aligner) if aligner and trained.supervision.sequence else None,
    )
