"""Digests of content, and a cache that spares reading an unchanged file again."""

import hashlib
import json
import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from werflow.errors import WerflowError
from werflow.files import read_json, replacing

Value = TypeVar("Value")

CACHE_FORMAT = 1
# A file this fresh could change again without its times moving, on a coarse file system.
SETTLE_NANOSECONDS = 2 * 10**9


def digest_bytes(data: bytes | memoryview) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def digest_value(value: object) -> str:
    return digest_bytes(json.dumps(value, sort_keys=True).encode())


def digest_lines(lines: Iterable[str]) -> str:
    return digest_bytes("\n".join(lines).encode())


def digest_file(path: str | Path) -> str:
    try:
        with open(path, "rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()[:32]
    except OSError as error:
        raise WerflowError(f"{path}: cannot be read ({error.strerror}).") from None


def stamp(status: os.stat_result) -> str:
    """What a job compares, on any host, to see that a file is still the one that was planned."""
    return f"{status.st_size}:{status.st_mtime_ns}"


class Facts:
    """What was learnt from files, remembered until they change. Values must suit JSON."""

    def __init__(self, store: Path) -> None:
        self._store = store
        self._stored: dict[str, list[Any]] = {}
        self._current: dict[str, list[Any]] = {}
        self._fresh: set[str] = set()
        self._changed = False
        with suppress(OSError, ValueError, LookupError, TypeError):
            saved = read_json(store)
            self._stored = saved["files"] if saved["format"] == CACHE_FORMAT else {}

    def _entry(self, path: str) -> list[Any]:
        if path not in self._current:
            try:
                status = os.stat(path)
            except (OSError, ValueError):
                raise WerflowError(
                    f"{path}: no such file. Relative paths start at the working folder."
                ) from None
            identity = [stamp(status), status.st_ctime_ns]
            known = self._stored.pop(path, None)
            if known is None or known[:2] != identity:
                known = [*identity, {}]
                if time.time_ns() - status.st_ctime_ns < SETTLE_NANOSECONDS:
                    self._fresh.add(path)
            self._current[path] = known
        return self._current[path]

    def get(self, path: str, item: str, learn: Callable[[], Value]) -> Value:
        items = self._entry(path)[2]
        if item not in items:
            items[item] = learn()
            self._changed = True
        return items[item]

    def digest(self, path: str) -> str:
        return self.get(path, "digest", lambda: digest_file(path))

    def stamp(self, path: str) -> str:
        return self._entry(path)[0]

    def save(self) -> None:
        """A cache that cannot be written costs time, nothing more."""
        if self._changed:
            settled = {path: e for path, e in self._current.items() if path not in self._fresh}
            text = json.dumps({"format": CACHE_FORMAT, "files": self._stored | settled})
            with suppress(OSError), replacing(self._store) as scratch:
                scratch.write_text(text)
            self._changed = False
