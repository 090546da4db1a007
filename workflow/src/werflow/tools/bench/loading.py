"""From a benchmark's name to its class."""

import importlib
import os
import sys
from collections.abc import Callable
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from werflow.common.errors import WerflowError, suggest
from werflow.tools.bench.spec import ACOUSTIC, Spec

BUILT_IN = {
    "inference": "werflow.tools.bench.acoustic.inference:Inference",
    "training": "werflow.tools.bench.acoustic.training:Training",
}


def _from_file(path: Path) -> ModuleType:
    sys.path.insert(0, str(path.absolute().parent))
    module_spec = spec_from_file_location("_werflow_benchmark", path)
    assert module_spec
    assert module_spec.loader
    module = sys.modules[module_spec.name] = module_from_spec(module_spec)
    module_spec.loader.exec_module(module)
    return module


def _from_name(name: str) -> ModuleType:
    if not name.startswith("werflow."):
        sys.path.insert(0, os.getcwd())
    return importlib.import_module(name)


def benchmark_class(spec: Spec) -> Callable[[Spec], Any]:
    name = BUILT_IN[spec.mode] if spec.benchmark == ACOUSTIC else spec.benchmark
    library, _, wanted = name.rpartition(":")
    module = _from_file(spec.own_file) if spec.own_file else _from_name(library)
    classes = {key: member for key, member in vars(module).items() if isinstance(member, type)}
    runnable = [key for key, member in classes.items() if hasattr(member, "run")]
    if wanted not in runnable:
        hint = suggest(wanted, runnable) if runnable else ""
        raise WerflowError(f"{library} has no class {wanted!r} with a method `run`.{hint}")
    return classes[wanted]
