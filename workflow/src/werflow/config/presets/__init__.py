"""Presets: functions from the training speech to a config that the user's own is merged over."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from werflow.common.errors import WerflowError, suggest
from werflow.config.experiment import LEAST_EFFORT, MOST_EFFORT
from werflow.config.merge import Tree, merge, merge_at
from werflow.config.presets.frames import FRAME_PRESETS
from werflow.config.presets.sequence import SEQUENCE_PRESETS
from werflow.config.presets.speech import TrainingSpeech

PRESETS = SEQUENCE_PRESETS | FRAME_PRESETS


def _value(config: Any, *keys: str) -> Any:
    """The value under nested keys, or None. Before validation, a section may be anything."""
    for key in keys:
        config = config.get(key) if isinstance(config, dict) else None
    return config


def _brings_kaldi_experiment(config: Tree) -> bool:
    datasets = config["datasets"].values() if isinstance(config.get("datasets"), dict) else []
    given = (_value(dataset, key) for dataset in datasets for key in ("graph", "alignments"))
    return bool(config.get("graph")) or any(given)


def _as_configured(speech: TrainingSpeech, config: Tree) -> TrainingSpeech:
    """`speech`, with what the user's keys say of it."""
    feature_type, kaldi = _value(config, "features", "type"), _brings_kaldi_experiment(config)
    audio = speech.audio and not kaldi and feature_type != "kaldi"
    filterbank = audio and feature_type in (None, "fbank")
    adapted = filterbank and _value(config, "streams", "adapted", "type") == "fmllr"
    other_normalisation = _value(config, "features", "cmvn") not in (None, "running") or any(
        _value(config, "features", key) for key in ("deltas", "norm_vars")
    )
    effort = 1.0
    with suppress(TypeError, ValueError):  # validation reports it
        effort = min(max(LEAST_EFFORT, float(config.get("effort", 1))), MOST_EFFORT)
    return replace(
        speech,
        effort=effort,
        audio=audio,
        kaldi=kaldi,
        chain_graph=speech.chain_graph or bool(_value(config, "lfmmi", "dir")),
        filterbank=filterbank,
        running_mean=filterbank and not adapted and not other_normalisation,
        adapted=adapted,
        lexicon_and_text=bool(config.get("lexicon") and _value(config, "lm", "text")),
    )


def _default_preset(speech: TrainingSpeech) -> str:
    """`chain`, unless a GMM's graph is given, which only a model of that GMM's pdfs can use."""
    return "mlp" if speech.kaldi and not speech.chain_graph else "chain"


def with_preset(config: Tree, speech: TrainingSpeech) -> Tree:
    """The user's config, merged over the preset that it names or else the default one."""
    config = merge({}, config)
    model = config.get("model") or {}
    if not isinstance(model, dict) or ("graph" in model and "preset" not in model):
        return config
    speech = _as_configured(speech, config)
    name = str(model.get("preset", _default_preset(speech)))
    if name not in PRESETS:
        raise WerflowError(f"no preset is named {name!r}.{suggest(name, PRESETS)}")
    preset = PRESETS[name](speech)
    merged = merge(preset, config | {"model": {}})
    merged["model"] = preset["model"] | {
        key: value
        if key == "outputs"
        else merge_at(("model", key), preset["model"].get(key), value)
        for key, value in model.items()
        if key != "preset"
    }
    optimizer = _value(merged, "train", "optimizer", "type")
    if (
        optimizer not in (None, preset["train"]["optimizer"]["type"])
        and "lr" not in config["train"]
    ):
        del merged["train"]["lr"]  # it suits the preset's optimizer only
    return merged
