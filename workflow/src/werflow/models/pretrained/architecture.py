"""A speech model's shape, as far as its `config.json` tells. No torch is loaded."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from werflow.common.errors import WerflowError

WAV2VEC2_FAMILY = ("wav2vec2", "hubert", "wavlm", "data2vec-audio", "wav2vec2-bert")
# As shares of the depth. The top of a wav2vec 2.0 model serves its own task, not speech at large.
USUAL_LAYERS = {
    "wav2vec2": (7 / 12, 9 / 12, 11 / 12),
    "wav2vec2-bert": (6 / 12, 7 / 12, 8 / 12),
    "whisper": (4 / 6, 5 / 6, 1),
}

Config = Mapping[str, Any]


def family(config: Config) -> str:
    kind = config["model_type"]
    if kind == "whisper":
        return kind
    if kind not in WAV2VEC2_FAMILY:
        raise WerflowError(
            f"its type is {kind!r}. A speech model is one of {', '.join(WAV2VEC2_FAMILY)} or "
            "whisper. XLS-R and MMS are of the first, and w2v-BERT is wav2vec2-bert."
        )
    if math.prod(config.get("conv_stride", [320])) != 320:
        raise WerflowError("its frames are not 20 ms apart. Choose a model whose frames are.")
    return "wav2vec2"


def width(config: Config) -> int:
    return config.get("d_model", 384) if family(config) == "whisper" else config["hidden_size"]


def cut_at(config: Config, depth: int) -> dict[str, Any]:
    """The changes that leave an encoder of so many layers, and nothing else."""
    if family(config) == "whisper":
        return {"encoder_layers": depth, "num_hidden_layers": depth, "decoder_layers": 0}
    masks = {"mask_time_prob": 0.0, "mask_feature_prob": 0.0}
    return {"num_hidden_layers": depth, "add_adapter": False, **masks}


def chosen_layers(config: Config, given: Sequence[int] | None) -> list[int]:
    """
    >>> chosen_layers({"model_type": "wav2vec2", "num_hidden_layers": 24}, None)
    [14, 18, 22]
    >>> chosen_layers({"model_type": "wav2vec2-bert", "num_hidden_layers": 24}, None)
    [12, 14, 16]
    """
    kind = family(config)
    depth = config.get("encoder_layers" if kind == "whisper" else "num_hidden_layers", 0)
    shares = USUAL_LAYERS.get(config["model_type"], USUAL_LAYERS[kind])
    layers = sorted(set(given or (max(round(share * depth), 1) for share in shares)))
    if layers[-1] > depth:
        raise WerflowError(f"it has no layer {layers[-1]}. Choose `layers` from 1 to {depth}.")
    return layers


def top_architecture(config: Config, layers: Sequence[int]) -> dict[str, Any]:
    """The config of a model that has just the layers between the last two of `layers`."""
    positions = config.get("position_embeddings_type")
    if config["model_type"] == "wavlm" or positions in ("relative", "rotary"):
        raise WerflowError(
            "its upper layers take their positions from below, as WavLM's do, so they cannot be "
            "fine-tuned alone. Use `model: pretrained`."
        )
    if len(layers) < 2:
        raise WerflowError(
            "fine-tuning trains the layers between the last two of `layers`, so list at least two."
        )
    return {**config, **cut_at(config, layers[-1] - layers[-2]), "attention_dropout": 0.0}
