"""The cache folder, and changing local folders safely."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from werflow.common import locks
from werflow.common.files import cache_folder

BLOCK = 2**20


@contextmanager
def cache_entry(kind: str, key: str) -> Iterator[Path]:
    """A folder in the user's cache, for this process alone. Its name does not reveal `key`."""
    folder = cache_folder() / kind / hashlib.sha256(key.encode()).hexdigest()[:32]
    folder.mkdir(parents=True, exist_ok=True)
    with locks.holding(folder / "lock"):
        yield folder


def remove(path: Path) -> None:
    """Remove whatever is at `path`, never following a link."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def replacing_folder(folder: Path) -> Iterator[Path]:
    """Yield an empty folder that takes the place of `folder` if the block succeeds."""
    folder = folder.absolute()
    scratch, old = (folder.with_name(f".{folder.name}.{end}") for end in ("part", "old"))
    remove(scratch)
    remove(old)
    scratch.mkdir(parents=True)
    try:
        yield scratch
        if os.path.lexists(folder):
            folder.rename(old)
        scratch.rename(folder)
        remove(old)
    finally:
        remove(scratch)
