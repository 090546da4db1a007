"""Recognition with a model that werflow has exported, with neither torch nor Kaldi."""

from importlib import import_module
from typing import Any

_LAZY = {"load": "werflow_runtime.model", "WerflowError": "werflow_runtime.errors"}


def __getattr__(name: str) -> Any:
    """werflow imports single stages from here, and must not pay for the rest."""
    if name in _LAZY:
        return getattr(import_module(_LAZY[name]), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
