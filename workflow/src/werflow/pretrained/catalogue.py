"""What werflow can do with a model, as far as its `config.json` tells. No torch is loaded."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from werflow.config.experiment import Experiment
from werflow.errors import WerflowError
from werflow.pretrained.hub import Wanted

EXTRACTOR = "preprocessor_config.json"
WAV2VEC2_FAMILY = ("wav2vec2", "hubert", "wavlm", "data2vec-audio")
# As shares of the depth. The top of a wav2vec 2.0 model serves its own task, not speech at large.
USUAL_LAYERS = {"wav2vec2": (7 / 12, 9 / 12, 11 / 12), "whisper": (4 / 6, 5 / 6, 1)}

Config = Mapping[str, Any]


def wanted_models(config: Experiment) -> dict[str, Wanted]:
    """By the key that names each."""
    wanted = {}
    if config.encoder:
        wanted["encoder"] = Wanted(config.encoder.name, [(EXTRACTOR,)])
    return wanted


def family(config: Config) -> str:
    kind = config["model_type"]
    if kind == "whisper":
        return kind
    if kind not in WAV2VEC2_FAMILY:
        raise WerflowError(
            f"its type is {kind!r}. A speech model is one of {', '.join(WAV2VEC2_FAMILY)} or "
            "whisper. XLS-R and MMS are of the first."
        )
    if math.prod(config.get("conv_stride", [320])) != 320:
        raise WerflowError("its frames are not 20 ms apart. Choose a model whose frames are.")
    return "wav2vec2"


def width(config: Config) -> int:
    return config.get("d_model", 384) if family(config) == "whisper" else config["hidden_size"]


def chosen_layers(config: Config, given: Sequence[int] | None) -> list[int]:
    """
    >>> chosen_layers({"model_type": "wav2vec2", "num_hidden_layers": 24}, None)
    [14, 18, 22]
    """
    kind = family(config)
    depth = config.get("encoder_layers" if kind == "whisper" else "num_hidden_layers", 0)
    layers = sorted(set(given or (max(round(share * depth), 1) for share in USUAL_LAYERS[kind])))
    if layers[-1] > depth:
        raise WerflowError(f"it has no layer {layers[-1]}. Choose `layers` from 1 to {depth}.")
    return layers
