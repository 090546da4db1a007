"""Digests of content, and a cache that spares reading an unchanged file again."""

import hashlib
import json
import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from werflow.common.errors import WerflowError
from werflow.common.files import read_json, replacing
from werflow.engine.ledgers import Ledgers, Row

Value = TypeVar("Value")

CACHE_FORMAT = 2
# A file this fresh could change again without its times moving, on a coarse file system.
SETTLE_NANOSECONDS = 2 * 10**9
_ABSENT = ""  # the identity of a file that is not there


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
        raise WerflowError(f"{path}: cannot be read ({error.strerror}).", kind="access") from None


def stamp(status: os.stat_result) -> str:
    """A file's size and time, which a job on any host compares with those that were planned."""
    return f"{status.st_size}:{status.st_mtime_ns}"


class FileCache:
    """What was learnt from files, remembered until they change. Values must suit JSON."""

    def __init__(self, store: Path) -> None:
        self._store = store.absolute()
        self._stored: dict[str, list[Any]] = {}
        self._ledgers: dict[str, Ledgers] = {}
        self._identities: dict[str, str] = {}
        self._settled_before = time.time_ns() - SETTLE_NANOSECONDS
        self._unsettled = {_ABSENT}
        self._changed = False
        with suppress(OSError, ValueError, LookupError, TypeError):
            saved = read_json(store)
            self._stored = saved["files"] if saved["format"] == CACHE_FORMAT else {}

    def _identity(self, path: str) -> str:
        """A file's stamp with its ctime and inode, which show a change even if mtime
        was put back.
        """
        if path in self._identities:
            return self._identities[path]
        try:
            status = os.stat(path)
        except (OSError, ValueError):
            return _ABSENT
        identity = self._identities[path] = f"{stamp(status)} {status.st_ctime_ns} {status.st_ino}"
        if status.st_ctime_ns > self._settled_before:
            self._unsettled.add(identity)
        return identity

    def require(self, path: str) -> str:
        """The identity of a file that must be there."""
        if (identity := self._identity(path)) == _ABSENT:
            raise WerflowError(
                f"{path}: no such file. Relative paths start at the working folder.", kind="absent"
            )
        return identity

    def get(self, path: str, item: str, learn: Callable[[], Value]) -> Value:
        """The `item` known of a file: from the cache if the file is unchanged, else
        from `learn`.
        """
        return self.derived(path, self.require(path), item, learn)

    def derived(self, name: str, identity: str, item: str, learn: Callable[[], Value]) -> Value:
        """As `get`, for anything with a name and a digest of all that it is made from."""
        if name not in self._stored or self._stored[name][0] != identity:
            self._stored[name] = [identity, {}]
        items: dict[str, Value] = self._stored[name][1]
        if item not in items:
            items[item] = learn()
            self._changed = True
        return items[item]

    def get_each(
        self,
        kind: str,
        name: str,
        entries: list[str],
        learn: Callable[[str], Row],
        paths: Iterable[str] | None = None,
    ) -> Iterable[Row | WerflowError]:
        """Like `get`, for all of the dataset `name` at once, and with errors in place of rows.

        `paths` has each entry's file, unless the entries are files themselves.
        """
        identities = list(map(self._identity, entries if paths is None else paths))
        return self.derived_each(kind, name, entries, identities, learn)

    def derived_each(
        self,
        kind: str,
        name: str,
        entries: list[str],
        identities: list[str],
        learn: Callable[[str], Row],
    ) -> Iterable[Row | WerflowError]:
        """As `get_each`, given a digest of all that each row is made from."""
        ledgers = self._ledgers.setdefault(kind, Ledgers(self._store.with_name(kind)))
        return ledgers.rows(name, entries, identities, learn)

    def digest(self, path: str) -> str:
        return self.get(path, "digest", lambda: digest_file(path))

    def stamp(self, path: str) -> str:
        return self.require(path).partition(" ")[0]

    def save(self) -> None:
        """Write the cache. If that fails, it costs the next run time and nothing more."""
        for ledgers in self._ledgers.values():
            ledgers.save(self._unsettled)
        if self._changed:
            settled = {path: e for path, e in self._stored.items() if e[0] not in self._unsettled}
            with suppress(OSError), replacing(self._store) as scratch:
                scratch.write_text(json.dumps({"format": CACHE_FORMAT, "files": settled}))
            self._changed = False
