"""Models through `transformers`, built from its own classes alone: nothing in a folder is run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
import transformers

from werflow.common.errors import WerflowError

# A config can name code to be fetched from the hub: classes of its own, or attention kernels.
_NAMES_CODE = ("auto_map", "implementation", "quantization_config")
_TRAINING_ONLY = "masked_spec_embed"


def configuration(values: Mapping[str, Any]) -> Any:
    """From the values of a `config.json`."""
    plain = {k: v for k, v in values.items() if not (k[0] == "_" or k.endswith(_NAMES_CODE))}
    return transformers.AutoConfig.for_model(**plain)


def load_model(auto_class: Any, folder: Path, values: Mapping[str, Any]) -> Any:
    """In float32 and in evaluation mode. A weight that the files lack is an error."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        model, found = auto_class.from_pretrained(
            folder,
            config=configuration(values),
            dtype=torch.float32,
            local_files_only=True,
            trust_remote_code=False,
            output_loading_info=True,
        )
    except Exception as error:  # each format's reader has its own kinds
        cause = str(error).strip().partition("\n")[0]
        raise WerflowError(
            f"{folder}: transformers cannot load this model. If its files are damaged, remove "
            f"them and fetch them again. {cause}"
        ) from error
    if missing := sorted(key for key in found["missing_keys"] if _TRAINING_ONLY not in key):
        raise WerflowError(
            f"{folder}: the weights lack {missing[0]}, which would be left random. Are they those "
            f"of a {type(model).__name__}?"
        )
    return model.eval()
