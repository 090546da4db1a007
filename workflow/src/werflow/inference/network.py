"""An export's network, with the user's own classes if it has any."""

import sys
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from werflow.data import tensors
from werflow.errors import WerflowError
from werflow.inference.exported import Export
from werflow.training.acoustic import Acoustic
from werflow.training.device import computing


def _unpack(archive: Path, folder: Path) -> None:
    try:
        with zipfile.ZipFile(archive) as opened:
            opened.extractall(folder)
    except zipfile.BadZipFile:
        raise WerflowError(f"{archive}: cut short or damaged. Copy it again.") from None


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
def _on(device: str) -> Iterator[torch.device]:
    """`computing` flushes denormal numbers to zero, which the caller's own code may not expect."""
    flushed = sys.float_info.min / 2 == 0
    try:
        with computing(device, torch.get_num_threads()) as chosen:
            yield chosen
    finally:
        torch.set_flush_denormal(flushed)


@contextmanager
def loaded(export: Export, device: str, trust_code: bool, scratch: Path) -> Iterator[Acoustic]:
    arrays, header = tensors.load(export["model"])
    custom = [each for each in header["model"]["networks"].values() if each["type"] == "custom"]
    if custom and not trust_code:
        raise WerflowError(
            f"{export.folder}: this model runs Python code of its own ({custom[0]['library']}). "
            "If you trust its source, add --trust-code, or trust_code=True from Python."
        )
    code = scratch / "code"
    if custom:
        _unpack(export["code"], code)
    for network in custom:
        if member := export.settings.libraries.get(network["library"]):
            network["library"] = str(_library_file(code, member, network["class"]))
    with _on(device) as chosen, _in_place_of_namesakes(code):
        yield Acoustic.from_arrays(arrays, header, chosen)
