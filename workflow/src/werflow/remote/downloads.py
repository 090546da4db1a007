"""What the config's URLs stand for on disk."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from werflow.common.files import read_json
from werflow.common.redact import redact
from werflow.engine.digests import digest_value
from werflow.engine.layout import DOWNLOADS

FORMAT = 1


@dataclass(frozen=True)
class Download:
    """A file, an archive or a git repository that the config names by its URL."""

    url: str
    sha256: str | None = None
    unpack: bool = False
    ref: str | None = None
    """Set for a git repository."""
    stamp: str | None = None
    """The state of a `file://` source, which can be watched at no cost."""

    @property
    def name(self) -> str:
        """Its folder's name. With a checksum, a mirror or a newly signed URL has the same."""
        return digest_value([self.sha256 or self.url, self.unpack, self.ref])[:16]

    @property
    def content(self) -> Path:
        """The file, the unpacked archive or the checked-out tree."""
        return Path(DOWNLOADS, self.name, "content")

    @property
    def record(self) -> Path:
        """The file that marks the download as complete. It is written last."""
        return Path(DOWNLOADS, self.name, "record.json")

    @property
    def shown(self) -> str:
        return redact(self.url) + (f" at {self.ref}" if self.ref else "")

    def recorded(self) -> dict[str, Any]:
        with suppress(OSError, ValueError):
            record = read_json(self.record)
            if isinstance(record, dict) and record.get("format") == FORMAT:
                return record
        return {}

    def in_place(self) -> bool:
        record = self.recorded()
        return bool(record) and record["stamp"] == self.stamp and self.content.exists()
