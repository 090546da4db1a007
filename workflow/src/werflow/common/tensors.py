"""Named arrays with a JSON header, in a safetensors file. Loading one runs no code."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save as serialise

from werflow.common.errors import WerflowError

FORMAT = 1
# A single entry, because safetensors writes several in an order that varies between runs.
HEADER_KEY = "werflow"

Header = dict[str, Any]
Arrays = dict[str, NDArray[Any]]


def save(path: str | Path, arrays: Mapping[str, NDArray[Any]], header: Header) -> None:
    """Write the arrays and the header to one safetensors file."""
    text = json.dumps({**header, "format": FORMAT}, sort_keys=True)
    # safetensors writes an array's memory as it lies, whatever its strides are.
    laid_out = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    Path(path).write_bytes(serialise(laid_out, {HEADER_KEY: text}))


def load(path: str | Path, prefixes: tuple[str, ...] = ("",)) -> tuple[Arrays, Header]:
    """The arrays whose names start with one of `prefixes`, and the header."""
    try:
        with safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {})[HEADER_KEY])
            later = header["format"] > FORMAT
            names = [name for name in file.keys() if name.startswith(prefixes)]  # noqa: SIM118
            arrays = {name: file.get_tensor(name) for name in names}
    except (SafetensorError, OSError, KeyError, ValueError, TypeError):
        raise WerflowError(
            f"{path}: not a model or checkpoint of werflow's, or cut short."
        ) from None
    if later:
        raise WerflowError(f"{path}: made by a later release of werflow. Upgrade to read it.")
    return arrays, header


def under(prefix: str, arrays: Mapping[str, Any]) -> dict[str, Any]:
    """The entries whose names start with `prefix` and a dot, without that start.

    >>> under("mean", {"mean.mfcc": 1, "std.mfcc": 2})
    {'mfcc': 1}
    """
    start = f"{prefix}."
    return {name[len(start) :]: value for name, value in arrays.items() if name.startswith(start)}
