"""Pretrained models' files, and a chunk's features from an encoder."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from werflow.config.experiment import Experiment
from werflow.config.networks import MixOptions
from werflow.corpus.sets import Chunk, Corpus
from werflow.corpus.survey import Survey
from werflow.engine.inputs import File
from werflow.pipeline.features import perturbation, shared_sources
from werflow.pretrained import catalogue, hub
from werflow.steps.pretrained import CutEncoder, EncodeChunk, RepeatFrames


def _folder(config: Experiment, key: str, survey: Survey) -> Path:
    """Downloaded now, while planning, so that no job needs a network."""
    wanted = catalogue.wanted_models(config)[key]
    layers = config.encoder.layers if config.encoder else None
    checks: dict[str, Callable[[dict[str, Any]], object]] = {
        "encoder": partial(catalogue.chosen_layers, given=layers),
    }
    return survey.once((key, wanted.name, str(layers)), partial(hub.locate, wanted, checks[key]))


def model_files(corpus: Corpus, key: str) -> dict[str, File]:
    """Those of the model that a config key names. They count by their content."""
    folder = _folder(corpus.config, key, corpus.survey)
    paths = [folder / hub.CONFIG, folder / catalogue.EXTRACTOR, *hub.weight_files(folder)]
    return {path.name: corpus.survey.file(path) for path in paths}


def with_layers(config: Experiment, survey: Survey) -> Experiment:
    """With the encoder's layers spelled out, for itself and for the networks that mix them."""
    if config.encoder:
        with survey.problems.collect(f"encoder: {config.encoder.name}"):
            architecture = hub.read_config(_folder(config, "encoder", survey))
            layers = catalogue.chosen_layers(architecture, config.encoder.layers)
            networks = {
                name: each.model_copy(update={"parts": each.parts or len(layers)})
                if isinstance(each, MixOptions)
                else each
                for name, each in config.model.networks.items()
            }
            model = config.model.model_copy(update={"networks": networks})
            encoder = config.encoder.model_copy(update={"layers": layers})
            return config.model_copy(update={"encoder": encoder, "model": model})
    return config


def encoder_widths(corpus: Corpus) -> dict[str, int]:
    """Of each stream that the encoder makes."""
    config = corpus.config
    if not (config.encoder and config.encoder.layers):
        return {}
    width = catalogue.width(hub.read_config(_folder(config, "encoder", corpus.survey)))
    return dict.fromkeys(config.encoded_streams, width * len(config.encoder.layers))


def cut_encoder(corpus: Corpus) -> File:
    encoder = corpus.config.encoder
    assert encoder
    assert encoder.layers
    files = corpus.survey.once(("files", encoder.name), lambda: model_files(corpus, "encoder"))
    return CutEncoder(files=files, layers=encoder.layers, int8=encoder.int8).out.encoder


def encoded(corpus: Corpus, chunk: Chunk, stream: str) -> File:
    config = corpus.config
    assert config.encoder
    made = EncodeChunk(
        at=chunk.wildcards,
        size=chunk.frames,
        threads=chunk.threads,
        encoder=cut_encoder(corpus),
        utterances=shared_sources(corpus, chunk, stream),
        sample_rate=corpus.sample_rate(stream),
        perturb=perturbation(chunk),
        device="cpu" if config.encoder.int8 else config.device,
    ).out
    if config.encoder.frame_ms == 20:
        return made.states
    step = RepeatFrames(at=chunk.wildcards, states=made.states, frames=made.frames)
    return step.out.features
