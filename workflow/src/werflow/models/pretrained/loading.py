"""Models through `transformers`, built from its own classes alone: nothing in a folder is run."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn

from werflow.common.errors import WerflowError
from werflow.models.pretrained import fp8
from werflow.models.pretrained.hub import weight_files

# A config can name code to be fetched from the hub: classes of its own, or attention kernels.
_NAMES_CODE = ("auto_map", "implementation", "quantization_config")
_TRAINING_ONLY = "masked_spec_embed"


def _plain(values: Mapping[str, Any]) -> dict[str, Any]:
    """A config, and those within it, without private keys and those that name code."""
    return {
        key: _plain(value) if key.endswith("_config") and isinstance(value, dict) else value
        for key, value in values.items()
        if not (key.startswith("_") or key.endswith(_NAMES_CODE))
    }


def configuration(values: Mapping[str, Any]) -> Any:
    """transformers' config object for the values of a `config.json`."""
    return transformers.AutoConfig.for_model(**_plain(values))


def layer_states(output: Tensor | tuple[Tensor, ...]) -> Tensor:
    """The states that a layer returned. Some families and releases put them first in a tuple."""
    return output[0] if isinstance(output, tuple) else output


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each format's reader has its own kinds
        cause = str(error).strip().partition("\n")[0]
        raise WerflowError(
            f"{path}: transformers cannot load this model. If its files are damaged, remove "
            f"them and fetch them again. {cause}"
        ) from error


def _from_pretrained(auto_class: Any, folder: Path, values: Mapping[str, Any]) -> tuple[Any, Any]:
    """The model, and transformers' report of the weights that it found."""
    config, options = configuration(values), {"dtype": torch.float32, "output_loading_info": True}
    files = [file for file in weight_files(folder) if file.suffix == ".safetensors"]
    if not fp8.holds_fp8(files):
        return auto_class.from_pretrained(
            folder, config=config, local_files_only=True, trust_remote_code=False, **options
        )
    with torch.device("meta"):
        empty = auto_class.from_config(config, trust_remote_code=False)
    model, report = type(empty).from_pretrained(
        None, config=empty.config, state_dict=fp8.read_scaled(files, values), **options
    )
    if (folder / "generation_config.json").is_file():
        model.generation_config = transformers.GenerationConfig.from_pretrained(folder)
    return model, report


def _load_adapter(model: Any, path: Path) -> None:
    """Put in a language's adapter layers, and its output layer if the model has one."""
    weights = transformers.modeling_utils.load_state_dict(str(path))
    if model.base_model is model:
        weights = {k.removeprefix(f"{model.base_model_prefix}."): v for k, v in weights.items()}
    else:
        model.lm_head = nn.Linear(model.lm_head.in_features, len(weights["lm_head.weight"]))
    names = [k for k in model.state_dict() if ".adapter_layer." in k or k.startswith("lm_head.")]
    model.load_state_dict({name: weights[name] for name in names}, strict=False)


def load_model(
    auto_class: Any, folder: Path, values: Mapping[str, Any], adapter: Path | None = None
) -> Any:
    """The model in a folder, in float32 and evaluation mode. A weight that it lacks is an error."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    with _reading(folder):
        model, report = _from_pretrained(auto_class, folder, values)
    if missing := sorted(key for key in report["missing_keys"] if _TRAINING_ONLY not in key):
        raise WerflowError(
            f"{folder}: the weights lack {missing[0]}, which would be left random. Are they those "
            f"of a {type(model).__name__}?"
        )
    if adapter:
        with _reading(adapter):
            _load_adapter(model, adapter)
    return model.eval()
