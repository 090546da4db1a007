"""Following one metrics file as it grows, shrinks or is replaced."""

import os
import struct
import zlib
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from werflow.tools.watch.curves import Curve

SPINN_RECORD = struct.Struct("<di")


class MetricsLine(BaseModel):
    model_config = ConfigDict(strict=True)

    format: Literal[1]
    step: Annotated[int, Field(ge=0, lt=2**63)]
    epoch: int | None = None
    chunk: int | None = None
    time: Annotated[float, Field(allow_inf_nan=False)] | None = None
    metrics: dict[str, float | None]


class MetricsFile(ABC):
    """A file and the curves read from it so far."""

    def __init__(self, path: Path, warn: Callable[[str], None]) -> None:
        self.path = path
        self._warn = warn
        self._start_over()

    def _start_over(self) -> None:
        self.curves: dict[str, Curve] = defaultdict(Curve)
        self.position = ""
        self._offset = self._checksum = self._lines = 0
        self._stamp: tuple[int, ...] = ()
        self._complained = False

    def poll(self) -> None:
        try:
            # On NFS it is opening a file that refreshes its size; a bare stat may be a minute old.
            with open(self.path, "rb") as stream:
                status = os.fstat(stream.fileno())
                stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
                if stamp == self._stamp:
                    return
                data = stream.read()
        except FileNotFoundError:
            self._start_over()
            return
        except OSError as error:
            self._warn(f"{self.path}: cannot be read ({error.strerror}).")
            return
        # A replacement can have the same inode and a greater size. Only its bytes give it away.
        if zlib.crc32(memoryview(data)[: self._offset]) != self._checksum:
            self._start_over()
        whole = self._whole_records(data[self._offset :])
        self._parse(whole, status.st_mtime)
        self._offset += len(whole)
        self._checksum = zlib.crc32(whole, self._checksum)
        self._stamp = stamp

    @abstractmethod
    def _whole_records(self, data: bytes) -> bytes:
        """`data` without the record that is still being written."""

    @abstractmethod
    def _parse(self, data: bytes, modified: float) -> None:
        """Add the records' points to the curves."""


class JsonLinesSource(MetricsFile):
    """werflow's own `metrics.jsonl`."""

    def _whole_records(self, data: bytes) -> bytes:
        return data[: data.rfind(b"\n") + 1]

    def _parse(self, data: bytes, modified: float) -> None:
        for text in data.split(b"\n")[:-1]:
            self._lines += 1
            # A writer that was killed leaves half a line, and its successor appends to that.
            if line := _metrics_line(text) or _metrics_line(text[text.rfind(b'{"format"') :]):
                self._add(line, modified)
            elif text.strip() and not self._complained:
                self._complained = True
                self._warn(
                    f"{self.path}:{self._lines}: not a metrics line of format 1, so it and any "
                    "like it are skipped. Is it from another tool, or a newer werflow?"
                )

    def _add(self, line: MetricsLine, modified: float) -> None:
        for name, value in line.metrics.items():
            if value is not None:
                self.curves[name].add(line.step, value, line.time or modified)
        places = {"epoch": line.epoch, "chunk": line.chunk, "step": line.step}
        self.position = ", ".join(f"{name} {n}" for name, n in places.items() if n is not None)


class SpinnSource(MetricsFile):
    """SPINN's `NAME.metric`: the values and steps of one metric, with no header and no times."""

    def __init__(self, path: Path, warn: Callable[[str], None], metric: str) -> None:
        super().__init__(path, warn)
        self._metric = metric

    def _whole_records(self, data: bytes) -> bytes:
        return data[: len(data) - len(data) % SPINN_RECORD.size]

    def _parse(self, data: bytes, modified: float) -> None:
        for value, step in SPINN_RECORD.iter_unpack(data):
            self.curves[self._metric].add(step, value, modified)


def _metrics_line(text: bytes) -> MetricsLine | None:
    try:
        return MetricsLine.model_validate_json(text)
    except ValueError:
        return None
