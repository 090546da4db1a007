"""An exported model: a folder with a manifest, and the files that this names."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ValidationError

from werflow_runtime.errors import WerflowError
from werflow_runtime.files import sha256_of
from werflow_runtime.manifest import FORMAT, ExportManifest

MANIFEST = "settings.json"
EDITABLE = ("lexicon.txt",)  # users may add words to it

Settings = TypeVar("Settings", bound=BaseModel)


def find_manifest(location: str | Path) -> Path:
    """The manifest's path, from an export's folder, the manifest, or an experiment's folder."""
    given = Path(location).expanduser()
    for path in (given / MANIFEST, given / "export" / MANIFEST, given):
        if path.name == MANIFEST and path.is_file():
            return path
    raise WerflowError(
        f"{given}: not an exported model. Make one with `werflow run results/NAME/export`."
    )


def read_manifest(path: Path) -> dict[str, Any]:
    """A manifest's JSON, of this format or an earlier one."""
    try:
        values = json.loads(path.read_bytes())
        later = values["format"] > FORMAT
    except (ValueError, LookupError, TypeError, RecursionError):
        raise WerflowError(f"{path}: not an export's settings, or damaged. Export again.") from None
    if later:
        raise WerflowError(f"{path}: made by a later release of werflow. Upgrade to read it.")
    return values


def validated(kind: type[Settings], values: object, path: Path) -> Settings:
    """A manifest, or a part of one, with an error that names the key that is wrong."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, fault["loc"]))
        raise WerflowError(f"{path}: {key}: {fault['msg']}. Mend it, or export again.") from None


@dataclass(frozen=True)
class Export:
    """An exported model: its folder, and the manifest that lists its files."""

    folder: Path
    manifest: ExportManifest
    copies: Mapping[str, Path] = field(default_factory=dict)
    """Files that are read in place of the folder's."""

    def __getitem__(self, name: str) -> Path:
        """The path of a file that the model must have."""
        if not (path := self.get(name)):
            raise WerflowError(f"{self.folder / name}: not in {MANIFEST}'s files. Export again.")
        return path

    def get(self, name: str) -> Path | None:
        """The path of a file, if this model has it."""
        return self.copies.get(name, self.folder / name) if name in self.manifest.files else None

    def verified(self) -> Self:
        """Itself, once each file is found to be the one that was exported."""
        for name, digest in self.manifest.files.items():
            if not self[name].is_file():
                raise WerflowError(
                    f"{self.folder / name}: no such file. Copy the whole folder, or export again."
                )
            if digest and name not in EDITABLE and sha256_of(self[name]) != digest:
                raise WerflowError(
                    f"{self.folder / name}: damaged, cut short, or from another export. Copy the "
                    "whole folder, or export again."
                )
        return self
