"""The energy that GPUs used, from their samples."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from werflow.monitor.samples import GpuSample, Samples, read_samples


class Span(NamedTuple):
    """A period during which a GPU drew a mean power of `watts`."""

    start: float
    end: float
    watts: float


def gpu_energy(
    source: Path | Samples,
    start: float = -math.inf,
    end: float = math.inf,
    uuids: Collection[str] | None = None,
) -> float | None:
    """Joules used between two unix times, by all GPUs or by those in `uuids`.

    `source` is a monitor's folder, or its samples when there are many periods to ask about. Only
    time during which a monitor ran counts, and it counts once however many ran. None means that no
    GPU was measured in the period.
    """
    samples = source if isinstance(source, Samples) else read_samples(source)
    rows = (row for row in samples.gpu if uuids is None or row.uuid in uuids)
    parts = []
    for spans in _spans_by_device(rows).values():
        counted_until = start
        for span in sorted(spans):
            first, last = max(span.start, counted_until), min(span.end, end)
            if first <= last:
                parts.append(span.watts * (last - first))
                counted_until = last
    return math.fsum(parts) if parts else None


def _spans_by_device(rows: Iterable[GpuSample]) -> dict[str, list[Span]]:
    spans = defaultdict(list)
    previous: dict[tuple[str, str], GpuSample] = {}
    for row in rows:
        if row.energy_joules is None and row.power_watts is None:
            continue
        before = previous.get((row.monitor, row.device))
        if before and row.time <= before.time:
            continue
        previous[row.monitor, row.device] = row
        if before and (watts := _mean_power(before, row)) is not None:
            spans[row.device].append(Span(before.time, row.time, watts))
    return spans


def _mean_power(before: GpuSample, after: GpuSample) -> float | None:
    """The mean watts between two samples: from the energy counter, or else the power readings."""
    first, last = before.energy_joules, after.energy_joules
    if first is not None and last is not None and last >= first:
        return (last - first) / (after.time - before.time)
    readings = [row.power_watts for row in (before, after) if row.power_watts is not None]
    return sum(readings) / len(readings) if readings else None
