"""The monitor's CSV files: their rows, and how they are written and read."""

import csv
import io
import logging
import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import islice, takewhile
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

FORMAT = "1"
TEXT_COLUMNS = {"monitor", "node", "uuid", "name", "throttling"}

# The separator, line breaks, and whatever a spreadsheet would take for the start of a formula.
UNSAFE_IN_STEP = re.compile(r"[%;\x00-\x1f]|^[=+\-@ ]")

log = logging.getLogger(__name__)


class SystemSample(NamedTuple):
    """One machine at one moment. None is a value that could not be measured."""

    time: float
    monitor: str
    node: str
    steps: tuple[str, ...]
    cpu_percent: float | None = None
    ram_used_bytes: float | None = None
    ram_total_bytes: float | None = None


class GpuSample(NamedTuple):
    """One GPU at one moment. None is a value that could not be measured."""

    time: float
    monitor: str
    node: str
    steps: tuple[str, ...]
    gpu: int
    uuid: str | None = None
    name: str | None = None
    power_watts: float | None = None
    temperature_celsius: float | None = None
    sm_percent: float | None = None
    memory_busy_percent: float | None = None
    memory_used_bytes: float | None = None
    memory_total_bytes: float | None = None
    sm_clock_mhz: float | None = None
    memory_clock_mhz: float | None = None
    pcie_tx_bytes_per_second: float | None = None
    pcie_rx_bytes_per_second: float | None = None
    fan_percent: float | None = None
    throttling: str | None = None
    energy_joules: float | None = None

    @property
    def device(self) -> str:
        """An id that tells this GPU from the others in a folder: indices repeat across nodes."""
        return self.uuid or f"{self.node}:{self.gpu}"


class Samples(NamedTuple):
    """Rows in order of time. `pandas.DataFrame(samples.gpu)` has the CSV's column names."""

    system: list[SystemSample]
    gpu: list[GpuSample]


def append_rows(path: Path, rows: Sequence[SystemSample] | Sequence[GpuSample]) -> None:
    """Add all of the rows or none, so that the file is still whole after the disk was full."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "ab", buffering=0) as stream:
        size = stream.tell()
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        if size == 0:
            writer.writerow(["format", *rows[0]._fields])
        writer.writerows([FORMAT, *map(_cell, row)] for row in rows)
        data = text.getvalue().encode(errors="replace")
        try:
            while data:
                data = data[stream.write(data) :]
        except OSError:
            stream.truncate(size)
            raise


def read_samples(folder: Path) -> Samples:
    """Every whole row that any monitor wrote in `folder`, which need not exist."""
    system = _read_kind(Path(folder), "system", SystemSample)
    return Samples(system, _read_kind(Path(folder), "gpu", GpuSample))


def _cell(value: object) -> object:
    if isinstance(value, tuple):
        return ";".join(UNSAFE_IN_STEP.sub(lambda m: f"%{ord(m[0]):02X}", step) for step in value)
    return value


def _parser(column: str) -> Callable[[str], object]:
    """The parser of a column's cells. It caches, as most cells repeat from row to row."""
    if column in ("time", "gpu"):
        return float if column == "time" else int
    if column == "steps":
        return lru_cache(lambda cell: tuple(unquote(step) for step in cell.split(";") if step))
    kind = str if column in TEXT_COLUMNS else float
    return lru_cache(lambda cell: kind(cell) if cell else None)


def _read_kind(folder: Path, kind: str, row_type: type[SystemSample | GpuSample]) -> list[Any]:
    rows: list[Any] = []
    for path in sorted(folder.glob(f"{kind}-*.csv")):
        try:
            rows.extend(_read_file(path, row_type))
        except OSError as error:
            log.warning("%s: cannot be read (%s), so it is left out.", path, error.strerror)
    return sorted(rows, key=lambda row: row.time)


def _read_file(path: Path, row_type: Any) -> Iterator[Any]:
    parsers, bad = [_parser(column) for column in row_type._fields], []
    with open(path, encoding="utf-8", errors="replace", newline="\n") as stream:
        whole_lines = takewhile(lambda line: line.endswith("\n"), stream)
        for number, line in enumerate(islice(whole_lines, 1, None), 2):
            try:
                version, *cells = next(csv.reader([line]))
                values = [parse(cell) for parse, cell in zip(parsers, cells, strict=True)]
            except (ValueError, csv.Error):
                version = None
            if version == FORMAT:
                yield row_type(*values)
            else:
                bad.append(number)
    if bad:
        message = "%s:%d: left out %d row(s) that are damaged or not of format %s."
        log.warning(message, path, bad[0], len(bad), FORMAT)
