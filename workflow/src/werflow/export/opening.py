"""Opening an export of any format, with files that cannot change while it is in use."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from werflow.export import format1
from werflow.kaldi import install
from werflow.kaldi.programs import Kaldi
from werflow_runtime.encoder import ENCODER
from werflow_runtime.export import Export, find_manifest, read_manifest, validated
from werflow_runtime.manifest import ExportManifest
from werflow_runtime.network import NETWORK
from werflow_runtime.search.tables import TABLES

READ_ONCE = ("model.safetensors", "encoder.safetensors", "neural_lm.zip", "code.zip")
RUNTIME_ONLY = (NETWORK, ENCODER, TABLES)


def open_export(location: str | Path) -> Export:
    """The export at a folder, at its `settings.json`, or in an experiment's folder."""
    values = read_manifest(path := find_manifest(location))
    values = format1.migrate(values, path) if values["format"] == 1 else values
    return Export(path.parent, validated(ExportManifest, values, path))


@contextmanager
def private_copy(export: Export, threads: int) -> Iterator[tuple[Export, Kaldi]]:
    """The export with its files verified, and Kaldi with a temporary folder.

    Kaldi's programs read their files whenever they start, so those are copied to that folder.
    """
    programs = install.locate(say=partial(print, file=sys.stderr))
    with tempfile.TemporaryDirectory(prefix="werflow-") as folder:
        kaldi, copies = Kaldi(programs, Path(folder), threads=threads), {}
        for name in export.manifest.files:
            if name not in READ_ONCE + RUNTIME_ONLY and export[name].is_file():
                copies[name] = shutil.copyfile(export[name], Path(folder, name))
        yield replace(export, copies=copies).verified(), kaldi
