"""Writing an export: the model's files, and a manifest with their digests."""

import shutil
import zipfile
from collections.abc import Mapping
from pathlib import Path

from werflow.common.files import read_json, write_json
from werflow_runtime.export import MANIFEST
from werflow_runtime.files import sha256_of
from werflow_runtime.manifest import ExportManifest, Stages


def write_export(
    folder: Path,
    stages: Stages,
    weights: Path,
    files: Mapping[str, Path],
    code: Mapping[str, Path],
    unportable: str | None,
) -> None:
    """Copy the files into `folder`, and write the manifest.

    `weights` is what `tune_weights` wrote, and `code` has the members of `code.zip`. The files
    for `werflow_runtime` are there already, unless the model is `unportable`.
    """
    for name, source in files.items():
        shutil.copyfile(source, folder / name)
    if code:
        with zipfile.ZipFile(folder / "code.zip", "w") as archive:
            for name, path in sorted(code.items()):
                # A bare ZipInfo has a fixed date, so the same code gives the same bytes.
                archive.writestr(zipfile.ZipInfo(name), path.read_bytes())
    tuned, digests = read_json(weights), {p.name: sha256_of(p) for p in sorted(folder.iterdir())}
    manifest = ExportManifest(
        **dict(stages),
        lm_weight=tuned["lm_weight"],
        penalty=tuned["penalty"],
        files=digests,
        unportable=unportable,
    )
    write_json(folder / MANIFEST, manifest.model_dump(mode="json"))
