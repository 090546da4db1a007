"""An export's network, with the user's own classes if it has any."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import torch

from werflow.common.errors import WerflowError
from werflow.common.files import unzip
from werflow.config.networks import CustomOptions
from werflow.training.acoustic import Acoustic
from werflow.training.device import computing
from werflow.training.header import (
    read_model,
)
from werflow_runtime.export import Export

DEVICES = ("auto", "cpu", "cuda")
_MODULES_LOCK = threading.RLock()


def _library_file(code: Path, member: str, class_name: str) -> Path:
    """A file to load a carried class from. By name, the working folder would come first."""
    root, *inner = Path(member).parts
    if len(inner) == 1:
        return code / member
    module = ".".join(inner).removesuffix(".py").removesuffix(".__init__")
    entry = code / root / f"_entry_{class_name}.py"
    entry.write_text(f"from {module} import {class_name}\n", encoding="utf-8")
    return entry


@contextmanager
def _shadow_imported_modules(code: Path) -> Iterator[None]:
    """Hides the modules that this process has imported under the names of those in `code`."""
    carried = {path.stem for path in code.glob("*/*")}

    def take() -> dict[str, ModuleType]:
        names = [name for name in sys.modules if name.partition(".")[0] in carried]
        return {name: sys.modules.pop(name) for name in names}

    with _MODULES_LOCK:
        hidden = take()
        try:
            yield
        finally:
            take()
            sys.modules.update(hidden)


@dataclass(frozen=True)
class TorchContext:
    """Where an export's torch models run. The caller's own settings of torch come back after."""

    device: str
    threads: int
    code: Path
    """The folder of the user's classes, which exists only if there are some."""

    @contextmanager
    def __call__(self) -> Iterator[torch.device]:
        flushed, own_threads = sys.float_info.min / 2 == 0, torch.get_num_threads()
        modules = _shadow_imported_modules(self.code) if self.code.exists() else nullcontext()
        try:
            with computing(self.device, self.threads) as device, modules:
                yield device
        finally:
            torch.set_flush_denormal(flushed)
            torch.set_num_threads(own_threads)


def load_network(export: Export, context: TorchContext, trust_code: bool) -> Acoustic:
    if context.device not in DEVICES:
        raise WerflowError(f"device is one of {', '.join(DEVICES)}, not {context.device!r}.")
    arrays, header = read_model(export["model.safetensors"])
    settings = export.manifest.network
    if settings.output not in header.model.outputs:
        raise WerflowError(f"{export.folder}: its model has no output {settings.output!r}.")
    networks = header.model.networks
    for name, network in networks.items():
        if not isinstance(network, CustomOptions):
            continue
        if not trust_code:
            raise WerflowError(
                f"{export.folder}: this model runs Python code of its own ({network.library}). "
                "If you trust its source, add --trust-code, or trust_code=True from Python."
            )
        context.code.mkdir(exist_ok=True)
        if member := settings.libraries.get(network.library):
            unzip(export["code.zip"], context.code)
            library = str(_library_file(context.code, member, network.class_name))
            networks[name] = network.model_copy(update={"library": library})
    with context() as device:
        return Acoustic.from_arrays(arrays, header, device)
