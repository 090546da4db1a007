"""Writing an export: the model's files, and a manifest with their digests."""

import shutil
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from werflow.common.files import write_json
from werflow_runtime.export import MANIFEST
from werflow_runtime.files import sha256_of
from werflow_runtime.manifest import ExportManifest, Stages


def write_export(
    folder: Path,
    stages: Stages,
    measured: Mapping[str, Any],
    files: Mapping[str, Path],
    code: Mapping[str, Path],
    unportable: str | None,
) -> None:
    """Copy the files into `folder`, and write the manifest.

    `measured` has the manifest's values that come from dev and train, and `code` the members of
    `code.zip`. The files for `werflow_runtime` are there already, unless it is `unportable`.
    """
    for name, source in files.items():
        shutil.copyfile(source, folder / name)
    if code:
        with zipfile.ZipFile(folder / "code.zip", "w") as archive:
            for name, path in sorted(code.items()):
                # A bare ZipInfo has a fixed date, so the same code gives the same bytes.
                archive.writestr(zipfile.ZipInfo(name), path.read_bytes())
    digests = {path.name: sha256_of(path) for path in sorted(folder.iterdir())}
    manifest = ExportManifest(**dict(stages), **measured, files=digests, unportable=unportable)
    write_json(folder / MANIFEST, manifest.model_dump(mode="json"))
