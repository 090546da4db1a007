"""The models that an experiment names, and what each must have and be."""

from collections.abc import Sequence
from functools import partial

from werflow.common.errors import WerflowError
from werflow.config.experiment import Experiment
from werflow.models.pretrained.architecture import Config, chosen_layers, family
from werflow.models.pretrained.hub import Wanted

EXTRACTOR = ("preprocessor_config.json", "processor_config.json")
TOKENIZER = ("tokenizer.json", "vocab.json", "tokenizer.model")
FP8_METHODS = ("fp8", "fbgemm_fp8")


def _names_class(config: Config, *endings: str) -> bool:
    return any(name.endswith(endings) for name in config.get("architectures") or ())


def _check_storage(config: Config) -> None:
    """Refuse quantised weights, but for FP8: read as plain numbers, they would give nonsense."""
    scheme = config.get("quantization_config") or {}
    method = scheme.get("quant_method", "bitsandbytes")
    if scheme and method not in FP8_METHODS and scheme.get("format") != "float-quantized":
        raise WerflowError(
            f"its weights are quantised by {method}. Name the model that it was made from, or an "
            "FP8 one."
        )


def _check_encoder(layers: Sequence[int] | None, config: Config) -> None:
    _check_storage(config)
    chosen_layers(config, layers)


def _check_recogniser(config: Config) -> None:
    _check_storage(config)
    if family(config) != "whisper" and not _names_class(config, "ForCTC"):
        raise WerflowError("it has no CTC output, and so no transcripts. Name a fine-tuned model.")


def _check_causal(config: Config) -> None:
    _check_storage(config)
    if _names_class(config, "ForCausalLM", "LMHeadModel"):
        return
    # Only for the few with other names, since this takes seconds to import.
    from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

    causal = MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.get(config["model_type"])
    if not (causal and (_names_class(config, causal) or "text_config" in config)):
        raise WerflowError("it is no causal language model, as openai-community/gpt2 is.")


def wanted_models(config: Experiment) -> dict[str, Wanted]:
    """The pretrained models of an experiment, by the config key that names each."""
    wanted = {}
    if encoder := config.encoder:
        check = partial(_check_encoder, encoder.layers)
        wanted["encoder"] = Wanted(encoder.name, [EXTRACTOR], check, config.language)
    if config.neural_lm:
        wanted["neural_lm"] = Wanted(config.neural_lm.name, [TOKENIZER], _check_causal)
    if config.baseline:
        needed = [EXTRACTOR, TOKENIZER]
        wanted["baseline"] = Wanted(
            config.baseline, needed, _check_recogniser, config.language, transcribes=True
        )
    return wanted
