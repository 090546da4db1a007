"""The models that an experiment names, and what each must have and be."""

from functools import partial

from werflow.common.errors import WerflowError
from werflow.config.experiment import Experiment
from werflow.models.pretrained.architecture import Config, chosen_layers, family
from werflow.models.pretrained.hub import Wanted

EXTRACTOR = ("preprocessor_config.json", "processor_config.json")
TOKENIZER = ("tokenizer.json", "vocab.json", "tokenizer.model")


def _names_class(config: Config, *endings: str) -> bool:
    return any(name.endswith(endings) for name in config.get("architectures") or ())


def _check_recogniser(config: Config) -> None:
    if family(config) != "whisper" and not _names_class(config, "ForCTC"):
        raise WerflowError("it has no CTC output, and so no transcripts. Name a fine-tuned model.")


def _check_causal(config: Config) -> None:
    if not _names_class(config, "ForCausalLM", "LMHeadModel"):
        raise WerflowError("it is no causal language model, as openai-community/gpt2 is.")


def wanted_models(config: Experiment) -> dict[str, Wanted]:
    """By the key that names each."""
    wanted = {}
    if encoder := config.encoder:
        check = partial(chosen_layers, given=encoder.layers)
        wanted["encoder"] = Wanted(encoder.name, [EXTRACTOR], check)
    if config.neural_lm:
        wanted["neural_lm"] = Wanted(config.neural_lm.name, [TOKENIZER], _check_causal)
    if config.baseline:
        wanted["baseline"] = Wanted(config.baseline, [EXTRACTOR, TOKENIZER], _check_recogniser)
    return wanted
