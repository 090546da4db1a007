"""An export's network, with the user's own classes if it has any."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from werflow.common import tensors
from werflow.common.errors import WerflowError
from werflow.common.files import unzip
from werflow.inference.exported import Export
from werflow.training.acoustic import Acoustic
from werflow.training.device import computing

DEVICES = ("auto", "cpu", "cuda")


def _library_file(code: Path, member: str, class_name: str) -> Path:
    """A file, because a module's name would be looked for in the working folder first."""
    root, *inner = Path(member).parts
    if len(inner) == 1:
        return code / member
    module = ".".join(inner).removesuffix(".py").removesuffix(".__init__")
    entry = code / root / f"_entry_{class_name}.py"
    entry.write_text(f"from {module} import {class_name}\n", encoding="utf-8")
    return entry


@contextmanager
def _in_place_of_namesakes(code: Path) -> Iterator[None]:
    """Neither this process's modules nor another model's may stand in for the carried ones."""
    carried = {path.stem for path in code.glob("*/*")}

    def take() -> dict[str, Any]:
        names = [name for name in sys.modules if name.partition(".")[0] in carried]
        return {name: sys.modules.pop(name) for name in names}

    hidden = take()
    try:
        yield
    finally:
        take()
        sys.modules.update(hidden)


@contextmanager
def running(device: str, threads: int, scratch: Path) -> Iterator[torch.device]:
    """What a network is loaded and run in. The caller's own settings of torch come back after."""
    flushed, own_threads = sys.float_info.min / 2 == 0, torch.get_num_threads()
    try:
        with computing(device, threads) as chosen, _in_place_of_namesakes(scratch / "code"):
            yield chosen
    finally:
        torch.set_flush_denormal(flushed)
        torch.set_num_threads(own_threads)


@contextmanager
def loaded(
    export: Export, device: str, threads: int, trust_code: bool, scratch: Path
) -> Iterator[Acoustic]:
    """The block is `running`."""
    if device not in DEVICES:
        raise WerflowError(f"device is one of {', '.join(DEVICES)}, not {device!r}.")
    arrays, header = tensors.load(export["model"])
    custom = [each for each in header["model"]["networks"].values() if each["type"] == "custom"]
    if custom and not trust_code:
        raise WerflowError(
            f"{export.folder}: this model runs Python code of its own ({custom[0]['library']}). "
            "If you trust its source, add --trust-code, or trust_code=True from Python."
        )
    code = scratch / "code"
    if custom:
        unzip(export["code"], code)
    for network in custom:
        if member := export.settings.libraries.get(network["library"]):
            network["library"] = str(_library_file(code, member, network["class"]))
    with running(device, threads, scratch) as chosen:
        yield Acoustic.from_arrays(arrays, header, chosen)
