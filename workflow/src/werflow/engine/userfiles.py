"""Which files a user's own code opens: listed while planning, and held to that list in a job."""

import os
import site
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from werflow.common.errors import WerflowError
from werflow.common.files import read_json, write_json
from werflow.engine.layout import PACKAGES, SOURCE

DECLARED_VARIABLE = "WERFLOW_DECLARED"  # names a list, which the programs of a job inherit
INSTALLED = ("site-packages", "dist-packages")
_SYSTEM = ("/proc", "/sys", "/dev", "/etc", "/run", "/usr/lib", "/usr/share")

Listener = Callable[[str, str], None]
"""Told what was done, which is "read", "write" or "list", and to which absolute path."""

_listeners: list[Listener] = []


@cache
def _foreign() -> tuple[str, ...]:
    ours = (
        *(SOURCE / name for name in PACKAGES),
        Path(os.__file__).parent,
        *site.getsitepackages(),
    )
    return tuple(f"{folder}{os.sep}" for folder in (*_SYSTEM, *ours))


def is_users(path: str) -> bool:
    """Whether a file is the user's, and not the system's, a package's or werflow's."""
    parts = path.split(os.sep)
    return not path.startswith(_foreign()) and {*INSTALLED, "__pycache__"}.isdisjoint(parts)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if not _listeners or event not in ("open", "os.listdir", "os.scandir"):
        return
    if isinstance(name := arguments[0] or ".", int):
        return
    writes = event == "open" and arguments[2] & (os.O_CREAT | os.O_WRONLY)
    if is_users(path := os.path.abspath(os.fsdecode(name))):
        _listeners[-1]("list" if event != "open" else "write" if writes else "read", path)


_install = cache(lambda: sys.addaudithook(_audit))  # a hook cannot be removed


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Tell `listener` of each of the user's files that is opened or listed in the block."""
    if not listener:
        yield
        return
    _install()
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.pop()


@contextmanager
def declaring(paths: Iterable[str], scratch: Path) -> Iterator[None]:
    """Declare, for the block, that `paths` are the user's files in the job's key."""
    write_json(listed := scratch.absolute() / "declared.json", list(paths))
    os.environ[DECLARED_VARIABLE] = str(listed)
    try:
        yield
    finally:
        del os.environ[DECLARED_VARIABLE]


def guard() -> Listener | None:
    """A listener that refuses to read a file that is not in the job's key. None outside a job."""
    if not (listed := os.environ.get(DECLARED_VARIABLE)):
        return None
    allowed = set(map(os.path.realpath, read_json(listed)))

    def check(action: str, path: str) -> None:
        if action == "write":
            allowed.add(os.path.realpath(path))
        elif action == "read" and os.path.isfile(path) and os.path.realpath(path) not in allowed:
            raise WerflowError(
                f"your code opened {os.path.relpath(path)}, which it did not while the run was "
                f"planned, so a change to that file would go unnoticed. List it under `files` in "
                "that network's settings."
            )

    return check
