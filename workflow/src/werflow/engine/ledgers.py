"""What was learnt from each of a dataset's recordings or matrices, kept between runs.

A ledger is stored by column and in the dataset's order, so an unchanged dataset is recognised
without a look-up per utterance. Otherwise its rows are sought in every ledger of their kind.
"""

import gzip
import hashlib
import json
from collections.abc import Callable, Container, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from werflow.common.errors import WerflowError
from werflow.common.files import reading, replacing

FORMAT = 2

Row = Sequence[Any]
Key = tuple[str, str]
"""An entry, such as a path or an scp line, and the identity of its file."""


@dataclass
class _Ledger:
    entries: list[str]
    identities: list[str]
    columns: list[list[Any]]

    @classmethod
    def read(cls, path: Path) -> "_Ledger":
        """The ledger in a file. One that is absent, damaged or of another format is empty."""
        with suppress(OSError, ValueError, LookupError, TypeError, WerflowError):
            with reading(path) as stream:
                saved = json.load(stream)
            entries, identities, *columns = saved["columns"]
            lengths = set(map(len, saved["columns"]))
            if saved["format"] == FORMAT and columns and len(lengths) == 1:
                return cls(entries, identities, columns)
        return cls([], [], [])

    def starts_with(self, entries: list[str], identities: list[str]) -> bool:
        count = len(entries)
        return self.entries[:count] == entries and self.identities[:count] == identities

    def by_key(self) -> dict[Key, Row]:
        keys = zip(self.entries, self.identities, strict=True)
        return dict(zip(keys, zip(*self.columns, strict=True), strict=True))


class Ledgers:
    """The ledgers of one kind of row."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._known: dict[Key, Row] = {}
        self._consulted: set[Path] = set()
        self._unsaved: dict[Path, tuple[list[Key], dict[Key, Row]]] = {}

    def rows(
        self, name: str, entries: list[str], identities: list[str], learn: Callable[[str], Row]
    ) -> Iterable[Row | WerflowError]:
        """A row for each entry, or what went wrong in learning it."""
        path = self._folder / f"{hashlib.sha256(ascii(name).encode()).hexdigest()[:16]}.gz"
        ledger = _Ledger.read(path)
        if ledger.starts_with(entries, identities):
            return zip(*(column[: len(entries)] for column in ledger.columns), strict=True)
        keys, former = list(zip(entries, identities, strict=True)), ledger.by_key()
        self._unsaved[path] = keys, former
        self._known |= former
        self._consulted.add(path)
        for other in set(self._folder.glob("*.gz")) - self._consulted:
            self._known |= _Ledger.read(other).by_key()
            self._consulted.add(other)
        return [self._known.get(key) or self._learn(key, learn) for key in keys]

    def _learn(self, key: Key, learn: Callable[[str], Row]) -> Row | WerflowError:
        try:
            self._known[key] = learn(key[0])
        except WerflowError as error:
            return WerflowError(str(error), error.kind)  # without the frames and all they hold
        return self._known[key]

    def save(self, unsettled: Container[str]) -> None:
        """Write the ledgers that changed, without the rows of `unsettled` identities."""
        while self._unsaved:
            path, (keys, former) = self._unsaved.popitem()
            kept = [key for key in keys if key in self._known and key[1] not in unsettled]
            # What was taken out of the dataset, or is on a disk that is away, may come back.
            present = {entry for entry, _ in kept}
            kept += [key for key in former if key[0] not in present]
            columns = list(zip(*((*key, *self._known[key]) for key in kept), strict=True))
            saved = json.dumps({"format": FORMAT, "columns": columns})
            with suppress(OSError), replacing(path) as scratch:
                scratch.write_bytes(gzip.compress(saved.encode(), 3))
