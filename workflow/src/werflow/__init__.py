"""From a speech corpus to a word error rate, as a Snakemake workflow."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_LAZY = {
    "load": "werflow.export.model",
    "SNAKEFILE": "werflow.cli.bundle",
    "transcribe": "werflow.export.model",
    "WerflowError": "werflow.common.errors",
}


def __getattr__(name: str) -> Any:
    """`transcribe` and `load` import torch, which `import werflow` and a dry run must not."""
    if name in _LAZY:
        return getattr(import_module(_LAZY[name]), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
