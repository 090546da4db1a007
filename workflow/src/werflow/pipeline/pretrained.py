"""Pretrained models' files, and a chunk's features from an encoder."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from werflow.common.errors import WerflowError
from werflow.config.experiment import Experiment
from werflow.config.networks import EncoderTopOptions, MixOptions, NetworkOptions
from werflow.engine.inputs import File
from werflow.models.pretrained import architecture, catalogue, hub, languages
from werflow.pipeline.data.sets import Chunk, Corpus
from werflow.pipeline.data.survey import Survey
from werflow.pipeline.segments import chunk_segments
from werflow.steps.pretrained import CutEncoder, EncodeChunk, EncoderTop, RepeatFrames


def _folder(config: Experiment, key: str, survey: Survey) -> Path:
    """The folder of the model that a config key names, downloaded now so no job needs a network."""
    wanted = catalogue.wanted_models(config)[key]
    return survey.once(
        (key, repr(getattr(config, key)), wanted.language), partial(hub.locate, wanted)
    )


def model_files(corpus: Corpus, key: str) -> dict[str, File]:
    """The files of the model that a config key names. They count by their content."""
    folder = _folder(corpus.config, key, corpus.survey)
    wanted = catalogue.wanted_models(corpus.config)[key]

    def files() -> dict[str, File]:
        patterns = [hub.CONFIG, *catalogue.EXTRACTOR] if key == "encoder" else hub.SETTINGS
        settings = sorted(path for pattern in patterns for path in folder.glob(pattern))
        weights = hub.weight_files(folder) + hub.first_present(folder, wanted.adapter(folder))
        return {str(p.relative_to(folder)): corpus.survey.file(p) for p in settings + weights}

    return corpus.survey.once((key, folder, wanted.name, wanted.language), files)


def _filled(
    options: NetworkOptions, shape: architecture.Config, layers: list[int]
) -> NetworkOptions:
    if isinstance(options, MixOptions):
        return options.model_copy(update={"parts": options.parts or len(layers)})
    if isinstance(options, EncoderTopOptions):
        top = architecture.top_architecture(shape, layers)
        return options.model_copy(update={"architecture": top})
    return options


def with_layers(config: Experiment, survey: Survey) -> Experiment:
    """The config with the encoder's layers spelled out, also in the networks that read them."""
    if config.encoder:
        with survey.problems.collect(f"encoder: {config.encoder.name}"):
            shape = hub.read_config(_folder(config, "encoder", survey))
            layers = architecture.chosen_layers(shape, config.encoder.layers)
            networks = {n: _filled(net, shape, layers) for n, net in config.model.networks.items()}
            model = config.model.model_copy(update={"networks": networks})
            encoder = config.encoder.model_copy(update={"layers": layers})
            return config.model_copy(update={"encoder": encoder, "model": model})
    return config


def _check_language(corpus: Corpus) -> None:
    config = corpus.config
    if config.encoder and config.encoder.layers and config.language:
        shape = hub.read_config(_folder(config, "encoder", corpus.survey))
        if why := languages.unknown_to(shape, config.language):
            corpus.survey.problems.warn(f"encoder: {config.encoder.name} {why}")


def check_models(corpus: Corpus) -> None:
    """Check the neural LM and the baseline. `with_layers` has checked the encoder."""
    config, problems = corpus.config, corpus.survey.problems
    for key, wanted in catalogue.wanted_models(config).items():
        if key != "encoder":
            with problems.collect(f"{key}: {wanted.name}"):
                _folder(config, key, corpus.survey)
    with suppress(WerflowError):  # `with_layers` has reported it
        _check_language(corpus)
    if config.baseline and not corpus.uses_audio:
        problems.error("baseline: it needs audio, but this experiment reads Kaldi's features.")


def encoder_widths(corpus: Corpus) -> dict[str, int]:
    """The width of each stream that the encoder makes."""
    config = corpus.config
    if not (config.encoder and config.encoder.layers):
        return {}
    width = architecture.width(hub.read_config(_folder(config, "encoder", corpus.survey)))
    return dict.fromkeys(config.encoded_streams, width * len(config.encoder.layers))


def cut_encoder(corpus: Corpus) -> File:
    """The encoder's file, cut off above the last layer that is used."""
    encoder = corpus.config.encoder
    assert encoder
    assert encoder.layers
    files = model_files(corpus, "encoder")
    return CutEncoder(files=files, layers=encoder.layers, precision=encoder.precision).out.encoder


def encoder_tops(corpus: Corpus, statistics: File) -> dict[str, File]:
    """The first weights of each network that fine-tunes the encoder."""
    return {
        network: EncoderTop(
            encoder=cut_encoder(corpus), statistics=statistics, network=network, stream=stream
        ).out.weights
        for network, stream in corpus.config.tuned_networks.items()
    }


def encoded(corpus: Corpus, chunk: Chunk, stream: str) -> File:
    """A chunk's features from the encoder."""
    config = corpus.config
    assert config.encoder
    out = EncodeChunk(
        at=chunk.wildcards,
        size=chunk.frames,
        threads=chunk.threads,
        encoder=cut_encoder(corpus),
        segments=chunk_segments(corpus, chunk, stream),
        sample_rate=corpus.sample_rate(stream),
        perturb=chunk.perturbation,
        device="cpu" if config.encoder.precision == "int8" else config.device,
    ).out
    if config.encoder.frame_ms == 20:
        return out.states
    step = RepeatFrames(at=chunk.wildcards, states=out.states, frames=out.frames)
    return step.out.features
