"""A download in the cache: what has arrived, and of which version of the remote file."""

from collections.abc import Callable
from pathlib import Path
from time import monotonic

from werflow.common.files import read_json, write_json
from werflow_runtime.files import sha256_of

FORMAT = 1
REPORT_EVERY = 5.0  # seconds


class CachedFile:
    """A download's files in the cache: `part` while bytes arrive, `whole` once it is checked."""

    def __init__(self, folder: Path, say: Callable[[str], None]) -> None:
        self.part, self.whole = folder / "part", folder / "whole"
        self.say = say
        self.total: int | None = None
        self.resumed = False
        self._reported = monotonic()
        self.version = self._note(self.part).get("version", "")
        kept = self._note(self.whole)
        self.intact = bool(kept) and sha256_of(self.whole) == kept["sha256"]
        self._kept_version = kept.get("version", "")

    @property
    def received(self) -> int:
        return self.part.stat().st_size if self.part.exists() else 0

    def holds(self, version: str) -> bool:
        """Whether the whole file is here already, as the server has it now."""
        return self.intact and bool(version) and version == self._kept_version

    def start(self, version: str, total: int | None) -> None:
        self.part.write_bytes(b"")
        write_json(self.part.with_suffix(".json"), {"format": FORMAT, "version": version})
        self.version, self.total, self.resumed = version, total, False

    def resume(self, total: int | None) -> None:
        self.total, self.resumed = total, True
        self.say(f"resuming at {self.received / 1e6:,.1f} MB")

    def write(self, block: bytes) -> None:
        with open(self.part, "ab") as stream:
            stream.write(block)
        if monotonic() - self._reported >= REPORT_EVERY:
            self._reported = monotonic()
            share = f" of {self.total / 1e6:,.1f}" if self.total else ""
            self.say(f"{self.received / 1e6:,.1f}{share} MB")

    def discard(self) -> None:
        self.part.unlink(missing_ok=True)

    def keep(self, sha256: str) -> None:
        self.part.replace(self.whole)
        note = {"format": FORMAT, "version": self.version, "sha256": sha256}
        write_json(self.whole.with_suffix(".json"), note)

    @staticmethod
    def _note(path: Path) -> dict[str, str]:
        try:
            note = read_json(path.with_suffix(".json"))
        except (OSError, ValueError):
            return {}
        return note if path.exists() and note.get("format") == FORMAT else {}
