"""An export's neural language model: its files, and how it rescores, in one archive."""

import shutil
import zipfile
from collections.abc import Mapping
from pathlib import Path

from werflow.common.files import unzip
from werflow.config.base import Section

SETTINGS = "werflow-rescoring.json"


class Rescoring(Section):
    """The settings with which an export's neural LM rescores N-best lists."""

    weights: tuple[float, float]
    """The n-gram's LM weight and penalty, under which the paths are ranked."""
    count: int
    share: float
    language: str | None


def pack_lm(files: Mapping[str, Path], settings: Rescoring, out: Path) -> None:
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr(zipfile.ZipInfo(SETTINGS), settings.model_dump_json())
        for name, path in sorted(files.items()):
            member = archive.open(zipfile.ZipInfo(name), "w", force_zip64=True)
            with member, open(path, "rb") as source:
                shutil.copyfileobj(source, member)


def unpack_lm(archive: Path, folder: Path) -> Rescoring:
    unzip(archive, folder)
    return Rescoring.model_validate_json((folder / SETTINGS).read_bytes())
