"""A model as one file: a zip archive of an export that has only what recognition reads."""

import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from werflow_runtime.encoder import ENCODER
from werflow_runtime.errors import WerflowError
from werflow_runtime.export import MANIFEST, Export, find_manifest, read_manifest, validated
from werflow_runtime.files import replacing
from werflow_runtime.manifest import ExportManifest
from werflow_runtime.network import NETWORK
from werflow_runtime.search.tables import TABLES

G2P = "g2p.npz"
RUNTIME_FILES = (NETWORK, ENCODER, TABLES, G2P)


def _from_folder(location: Path) -> Export:
    """The export with only the runtime's files, which are verified."""
    values = read_manifest(path := find_manifest(location))
    manifest = validated(ExportManifest, values, path) if values["format"] > 1 else None
    if not manifest or NETWORK not in manifest.files:
        reason = (manifest and manifest.unportable) or "it was exported by an earlier release"
        raise WerflowError(
            f"{path.parent}: the runtime cannot run this model, since {reason}. It still works "
            "with `werflow transcribe` and werflow.load."
        )
    files = {name: digest for name, digest in manifest.files.items() if name in RUNTIME_FILES}
    return Export(path.parent, manifest.model_copy(update={"files": files})).verified()


@contextmanager
def opened_model(location: str | Path) -> Iterator[Export]:
    """An export's folder, or a packed model, whose files last only as long as the block."""
    path = Path(location).expanduser()
    if not path.is_file() or path.name == MANIFEST:
        yield _from_folder(path)
        return
    with tempfile.TemporaryDirectory(prefix="werflow-") as folder:
        try:
            with zipfile.ZipFile(path) as archive:
                present = [name for name in RUNTIME_FILES if name in archive.namelist()]
                archive.extractall(folder, [MANIFEST, *present])
            export = _from_folder(Path(folder))
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, NotImplementedError):
            raise WerflowError(
                f"{path}: not a packed model, or damaged. Copy it again, or make one with "
                "`werflow-runtime pack`."
            ) from None
        except WerflowError as error:
            raise WerflowError(str(error).replace(folder, str(path))) from None
        yield export


def pack(location: str | Path, target: Path) -> None:
    """Write an export as one new file, without the aligner's GMM or Kaldi's and torch's files."""
    if target.exists():
        raise WerflowError(f"{target}: it exists already. Remove it, or choose another name.")
    with (
        opened_model(location) as export,
        replacing(target) as scratch,
        zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive,
    ):
        manifest = export.manifest.model_copy(update={"aligning": None})
        archive.writestr(MANIFEST, manifest.model_dump_json(indent=1))
        for name in manifest.files:
            archive.write(export[name], name)
