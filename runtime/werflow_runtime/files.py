"""Writing files whole or not at all, and never over somebody's work.

A folder that werflow writes to for a user gets a hidden ledger, with a line for each file written:
its name, its digest and the command. A file that matches no line is somebody's work.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from werflow_runtime.errors import WerflowError

LEDGER = ".werflow-written"
SHOWN = 10  # files in a message


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` if the block succeeds."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{target.name}.part")
    try:
        scratch.unlink(missing_ok=True)
        yield scratch
        os.replace(scratch, target)
    finally:
        scratch.unlink(missing_ok=True)


def _name_and_digest(path: Path) -> tuple[str, str]:
    """The digest is empty for anything but a readable file."""
    with suppress(OSError):
        if path.is_file():
            return path.name, hashlib.sha256(path.read_bytes()).hexdigest()
    return path.name, ""


@lru_cache(maxsize=8)
def _parse_ledger(ledger: Path, _size: int, _modified: int) -> dict[tuple[str, str], str]:
    commands = {}
    for line in ledger.read_bytes().splitlines():
        with suppress(ValueError, TypeError):  # a full disk may have cut a line short
            name, digest, command = json.loads(line)
            commands[name, digest] = command
    return commands


def _read_ledger(folder: Path) -> Mapping[tuple[str, str], str]:
    """The command that wrote each version of each file, by the file's name and digest."""
    try:
        status = (ledger := folder.absolute() / LEDGER).stat()
        return _parse_ledger(ledger, status.st_size, status.st_mtime_ns)
    except OSError:
        return {}


def written_by(path: Path) -> str | None:
    """The command, such as "transcribe", whose unedited output `path` is. None for other files."""
    path = path.resolve()
    ledger = _read_ledger(path.parent)
    return ledger.get(_name_and_digest(path)) if ledger else None


class OutputFolder:
    """A folder in which `command` replaces only werflow's unedited files, unless it is forced."""

    def __init__(self, path: Path, command: str, force: bool = False) -> None:
        try:
            path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise WerflowError(f"{path}: cannot be made a folder ({error.strerror}).") from None
        if not os.access(path, os.W_OK | os.X_OK):
            raise WerflowError(f"{path}: cannot be written to. Give another --out.")
        self.path, self._command, self._force = path, command, force
        self._ledger = dict(_read_ledger(path))

    def _is_protected(self, name: str) -> bool:
        path = self.path / name
        if self._force or not os.path.lexists(path):
            return False
        return _name_and_digest(path) not in self._ledger

    def check(self, names: Iterable[str]) -> None:
        """Raise if any of these files may not be replaced. Call it before the long work."""
        names = list(dict.fromkeys(names))
        for folder in (self.path / name for name in names if (self.path / name).is_dir()):
            raise WerflowError(f"{folder}: a folder is in the way. Move it, or give another --out.")
        if protected := [str(self.path / name) for name in names if self._is_protected(name)]:
            more = f" and {len(protected) - SHOWN} more" if protected[SHOWN:] else ""
            raise WerflowError(
                f"{', '.join(protected[:SHOWN])}{more}: not written by werflow, or changed since, "
                "so not replaced. Write elsewhere, or add --force (force=True in Python)."
            )

    def write(self, texts: Mapping[str, str]) -> None:
        """Write files by name. One that was edited since `check` raises, once the rest are done."""
        protected = [name for name in texts if self._is_protected(name)]
        for name in (name for name in texts if name not in protected):
            content = texts[name].encode()
            entry = (name, hashlib.sha256(content).hexdigest())
            # The line comes first, so that a killed command leaves no file that looks edited.
            if self._ledger.get(entry) != self._command:
                with open(self.path / LEDGER, "a", encoding="ascii") as ledger:
                    ledger.write(json.dumps([*entry, self._command]) + "\n")
                self._ledger[entry] = self._command
            with replacing(self.path / name) as scratch:
                scratch.write_bytes(content)
        self.check(protected)
