"""Writing files whole or not at all, and never over somebody's work.

A folder that werflow writes to for a user gets a hidden ledger, with a line for each file written:
its name, its digest, the command and the audio.
A file that matches no line is somebody's work.
"""

import filecmp
import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import NamedTuple

from werflow_runtime.errors import WerflowError

LEDGER = ".werflow-written"
ANNOTATE = "annotate"
"""The ledger's command for a copy of somebody's ELAN file or TextGrid, to which werflow has added.
The original stands for its audio."""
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


def sha256_of(path: Path) -> str:
    with open(path, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _name_and_digest(path: Path) -> tuple[str, str]:
    """The digest is empty for anything but a readable file."""
    with suppress(OSError):
        if path.is_file():
            return path.name, sha256_of(path)
    return path.name, ""


class _Origin(NamedTuple):
    command: str
    audio: str = ""
    """The absolute path of the recording that the file is about, if it has one."""


@lru_cache(maxsize=8)
def _parse_ledger(ledger: Path, _size: int, _modified: int) -> dict[tuple[str, str], _Origin]:
    origins = {}
    for line in ledger.read_bytes().splitlines():
        with suppress(ValueError, TypeError):  # a full disk may have cut a line short
            name, digest, *origin = json.loads(line)
            origins[name, digest] = _Origin(*origin)
    return origins


def _read_ledger(folder: Path) -> Mapping[tuple[str, str], _Origin]:
    """The origin of each version of each file, by the file's name and digest."""
    try:
        status = (ledger := folder.absolute() / LEDGER).stat()
        return _parse_ledger(ledger, status.st_size, status.st_mtime_ns)
    except OSError:
        return {}


def written_by(path: Path) -> str | None:
    """The command, such as "transcribe", whose unedited output `path` is. None for other files."""
    path = path.resolve()
    ledger = _read_ledger(path.parent)
    origin = ledger.get(_name_and_digest(path)) if ledger else None
    return origin.command if origin else None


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
        self._audio: dict[str, str] = {}

    def _protection(self, name: str) -> str:
        """Why the file of this name may not be replaced. Empty if it may."""
        if self._force or not os.path.lexists(path := self.path / name):
            return ""
        if not (origin := self._ledger.get(_name_and_digest(path))):
            return "werflow did not write it, or it has changed since"
        audio = self._audio.get(name)
        if origin.command == ANNOTATE and audio != origin.audio:
            return f"it holds the tiers of {origin.audio}"
        with suppress(OSError):  # the earlier recording may have been moved
            if audio and audio != origin.audio and not filecmp.cmp(audio, origin.audio, False):
                return f"it is of another recording, {origin.audio}"
        return ""

    def _refuse(self, reasons: Mapping[str, str]) -> None:
        if lines := [f"{self.path / name}: {why}" for name, why in reasons.items() if why]:
            more = [f"... and {len(lines) - SHOWN} more"] if lines[SHOWN:] else []
            raise WerflowError(
                "\n  ".join(["these files are not replaced:", *lines[:SHOWN], *more])
                + "\nGive another --out, or replace them with --force (force=True in Python)."
            )

    def reserve(self, files: Mapping[str, str | None]) -> None:
        """Raise, before the long work, if any of these files may not be replaced.

        Each name comes with the audio that its file will be about, or None.
        """
        for name, audio in files.items():
            if (path := self.path / name).is_dir():
                raise WerflowError(f"{path}: a folder is in the way. Give another --out.")
            self._audio[name] = os.path.abspath(audio) if audio and os.path.isfile(audio) else ""
        self._refuse({name: self._protection(name) for name in files})

    def retire(self, name: str) -> None:
        """Rename an earlier file that gets no successor, so that it cannot pass for new."""
        if os.path.lexists(path := self.path / name) and not self._protection(name):
            numbered = (path.with_name(f"{name}.stale{number or ''}") for number in count())
            path.rename(next(free for free in numbered if not os.path.lexists(free)))

    def write(self, texts: Mapping[str, str]) -> None:
        """Write files by name. One edited since it was reserved raises, once the rest are done."""
        reasons = {name: self._protection(name) for name in texts}
        for name in (name for name in texts if not reasons[name]):
            content = texts[name].encode()
            version = name, hashlib.sha256(content).hexdigest()
            origin = _Origin(self._command, self._audio.get(name, ""))
            # The line comes first, so that a killed command leaves no file that looks edited.
            if self._ledger.get(version) != origin:
                with open(self.path / LEDGER, "a", encoding="ascii") as ledger:
                    ledger.write("\n" + json.dumps([*version, *origin]))
                self._ledger[version] = origin
            with replacing(self.path / name) as scratch:
                scratch.write_bytes(content)
        self._refuse(reasons)
