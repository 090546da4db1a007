"""`work/NAME/`: an experiment's files of today, as links without keys, for people and tools."""

import os
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from werflow.engine.layout import WORK
from werflow.engine.step import KEY_DIGITS

_KEY = re.compile(rf"-[0-9a-f]{{{KEY_DIGITS}}}(?=[./])|(?<=/)[0-9a-f]{{{KEY_DIGITS}}}/")


def readable(path: str) -> str:
    """A path in `work/` without its key.

    >>> readable("results/work/gmm/tri-0123456789abcdef/final.mdl")
    'gmm/tri/final.mdl'
    >>> readable("results/work/graph/0123456789abcdef/HCLG.fst")
    'graph/HCLG.fst'
    """
    return _KEY.sub("", os.path.relpath(path, WORK))


def link(name: str, paths: Iterable[str], taken: Collection[str]) -> None:
    """Link an experiment's files under `work/NAME`. A file that is no link is never replaced.

    `taken` has the folders that rules write in.
    """
    folder = Path(WORK, f"{name}@links" if name in taken else name)
    wanted = {folder / readable(path): path for path in paths if os.path.exists(path)}
    with suppress(OSError):  # some file systems have no links, and nothing depends on them
        for old in [path for path in folder.rglob("*") if path.is_symlink()]:
            old.unlink()
        for place, path in wanted.items():
            if not place.exists():
                place.parent.mkdir(parents=True, exist_ok=True)
                place.symlink_to(os.path.relpath(path, place.parent))
