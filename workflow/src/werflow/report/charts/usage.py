"""The steps and the hardware over time, on one clock that leaves out the run's pauses."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import chain
from typing import Any

import numpy as np
import pandas
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from werflow.monitor import GpuSample, SystemSample
from werflow.report.charts import style
from werflow.report.clock import PAUSE, Clock, merge
from werflow.report.run import FinishedRun

POINTS = 300  # along a line; more samples than that are averaged
MOST_PAUSES_MARKED = 30
Measures = dict[str, tuple[str, float]]
"""By column, a title and how much of the column makes one of its unit."""

SYSTEM_MEASURES: Measures = {
    "cpu_percent": ("CPU busy (%)", 1),
    "ram_used_bytes": ("RAM used (GiB)", 2**30),
}
GPU_MEASURES: Measures = {
    "sm_percent": ("GPU busy (%)", 1),
    "memory_busy_percent": ("GPU memory busy (%)", 1),
    "memory_used_bytes": ("GPU memory used (GiB)", 2**30),
    "power_watts": ("GPU power (W)", 1),
    "energy": ("GPU energy so far (Wh)", 3600),
    "temperature_celsius": ("GPU temperature (°C)", 1),
    "sm_clock_mhz": ("SM clock (MHz)", 1),
    "memory_clock_mhz": ("Memory clock (MHz)", 1),
    "pcie_rx_bytes_per_second": ("PCIe to the GPU (MB/s)", 1e6),
    "pcie_tx_bytes_per_second": ("PCIe from the GPU (MB/s)", 1e6),
    "throttled": ("Time throttled (%)", 0.01),
    "fan_percent": ("Fan speed (%)", 1),
}
MACHINE_COLOURS = (style.INK, "#999999", "#8C6D31")
GPU_COLOURS = (*style.COLOURS, "#332288")
KINDS = {"runs a network": style.COLOURS[0], "runs Kaldi": style.COLOURS[4], "other": style.INK}


def _unit(clock: Clock) -> tuple[str, float]:
    return ("s", 1) if clock.seconds < 600 else ("min", 60) if clock.seconds < 3e4 else ("h", 3600)


def _time_axis(axes: Axes, clock: Clock) -> None:
    name, unit = _unit(clock)
    pauses = clock.offsets[1:]
    for offset in pauses if len(pauses) <= MOST_PAUSES_MARKED else ():
        axes.axvline(offset / unit, color=style.INK, linestyle="--", linewidth=0.7)
    left_out = f", without {len(pauses)} pause{'s' * (len(pauses) > 1)}" if len(pauses) else ""
    end = max(clock.seconds, 1e-3) / unit
    axes.set(xlabel=f"Time ({name}){left_out}", xlim=(-0.01 * end, 1.01 * end))


def _date_axis(axes: Axes, clock: Clock) -> None:
    """The dates of the start and of those resumptions that there is room to name."""
    ticks: dict[float, str] = {}
    for offset, start in zip(clock.offsets, clock.starts, strict=True):
        if not ticks or offset - max(ticks) > clock.seconds / 8:
            ticks[offset] = f"{datetime.fromtimestamp(start, UTC):%Y-%m-%d\n%H:%M} UTC"
    top = axes.secondary_xaxis("top")
    top.set_xticks([offset / _unit(clock)[1] for offset in ticks], ticks.values(), fontsize=8)


def _kind(jobs: pandas.DataFrame) -> str:
    network, kaldi, other = KINDS
    return network if jobs["torch"].any() else kaldi if jobs["programs"].any() else other


def timeline(run: FinishedRun) -> Figure:
    """A chart of when each rule's jobs ran."""
    if run.jobs.empty:
        return style.nothing("No job has left a record.")
    clock, unit = run.clock, _unit(run.clock)[1]
    rules = dict(list(run.jobs.groupby("rule", sort=False)))
    figure, (axes,) = style.panels(1, 1, 1.1 + 0.2 * len(rules))
    for row, jobs in enumerate(rules.values()):
        spans = merge(zip(*(clock.elapsed(jobs[c]) for c in ("started", "ended")), strict=True))
        bars = [(start / unit, (end - start) / unit) for start, end in spans]
        # The outline keeps a job of a second visible in a run of days.
        axes.broken_barh(bars, (row - 0.35, 0.7), color=KINDS[_kind(jobs)], linewidth=0.5)
    axes.set_yticks(range(len(rules)), [f"{rule} ({len(jobs)})" for rule, jobs in rules.items()])
    axes.set(ylabel="Step (jobs)", ylim=(len(rules) - 0.4, -0.6))
    _time_axis(axes, clock)
    _date_axis(axes, clock)
    style.legend(figure, {kind: {"color": c, "linewidth": 6} for kind, c in KINDS.items()})
    return figure


def _table(rows: Sequence[Any], kind: Any, clock: Clock) -> pandas.DataFrame:
    """The samples that were taken during the run."""
    table = pandas.DataFrame(rows, columns=kind._fields)
    at = clock.elapsed(table["time"]) if len(table) else np.nan
    return table.assign(at=at, sitting=clock.sitting(table["time"])).dropna(subset="at")


def _gpu_numbers(places: Sequence[Any], gpus: pandas.DataFrame) -> list[int]:
    """The GPUs' numbers: NVML's, unless a cluster has shown each job its own as number 0."""
    devices = gpus["uuid"].fillna(gpus["gpu"].astype(str))
    numbers: dict[Any, dict[str, int]] = defaultdict(dict)
    for place, device, index in zip(places, devices, gpus["gpu"], strict=True):
        if device not in (known := numbers[place]):
            known[device] = max(known.values()) + 1 if index in known.values() else index
    return [numbers[place][device] for place, device in zip(places, devices, strict=True)]


def _name_sources(system: pandas.DataFrame, gpus: pandas.DataFrame) -> None:
    """Adds `source`. A node's label changes when it reboots, so each sitting counts them anew."""
    places = [list(zip(table["sitting"], table["node"], strict=True)) for table in (system, gpus)]
    numbers, counts = {}, Counter[int]()
    for sitting, node in dict.fromkeys(chain(*places)):
        counts[sitting] += 1
        numbers[sitting, node] = counts[sitting]
    several = max(counts.values(), default=0) > 1
    system["source"] = [f"machine {numbers[at]}" if several else "machine" for at in places[0]]
    gpus["source"] = [
        f"machine {numbers[at]}, GPU {index}" if several else f"GPU {index}"
        for at, index in zip(places[1], _gpu_numbers(places[1], gpus), strict=True)
    ]


def _derive(gpus: pandas.DataFrame) -> None:
    """Adds `throttled`, and `energy`: by the counter or, failing that, by the power readings."""
    stretch = [gpus["source"], gpus["sitting"]]
    counted = gpus["energy_joules"].astype(float).groupby(stretch).diff()
    waited = gpus["time"].astype(float).groupby(stretch).diff()
    joules = counted.where(counted >= 0, gpus["power_watts"].astype(float) * waited)
    # Between two monitors, a cluster's GPU may have worked for someone else.
    watched = (waited <= PAUSE) & gpus.duplicated(["monitor", "source"])
    gpus["energy"] = joules.where(watched).groupby(gpus["source"]).cumsum()
    gpus["throttled"] = gpus["throttling"].ne("none").astype(float).mask(gpus["throttling"].isna())


def _looks(table: pandas.DataFrame, what: str, colours: Sequence[str]) -> dict[str, style.Look]:
    """The look of each source. More sources than there are colours become one."""
    if (count := table["source"].nunique()) > len(colours):
        table["source"] = f"mean of {count} {what}"
    return {
        source: {"color": colour, "marker": marker, "markersize": 3, "linewidth": 1}
        for source, colour, marker in zip(
            sorted(table["source"].unique()), colours, f"{style.MARKERS}*", strict=False
        )
    }


def _trace(axes: Axes, at: pandas.Series, values: pandas.Series, clock: Clock, **look: Any) -> None:
    """Means, in a band from the lowest to the highest. The line breaks where no monitor ran."""
    step = max(clock.seconds / POINTS, 1.0)
    bins = (at / step).round()
    x, grouped = at.groupby(bins).mean(), values.groupby(bins)
    gaps = np.flatnonzero(x.diff() > max(3 * step, PAUSE))
    x, mean, low, high = (
        np.insert(series.to_numpy(float), gaps, np.nan)
        for series in (x / _unit(clock)[1], grouped.mean(), grouped.min(), grouped.max())
    )
    axes.fill_between(x, low, high, color=look["color"], alpha=0.08, linewidth=0)
    axes.plot(x, mean, markevery=1 + len(x) // 8, **look)


def resources(run: FinishedRun) -> Figure:
    """Charts of the CPU, memory and GPU use during the run."""
    clock = run.clock
    system = _table(run.samples.system, SystemSample, clock)
    gpus = _table(run.samples.gpu, GpuSample, clock)
    _name_sources(system, gpus)
    _derive(gpus)
    looks = _looks(system, "machines", MACHINE_COLOURS) | _looks(gpus, "GPUs", GPU_COLOURS)
    cells = [
        (table, column, title, unit)
        for table, measures in [(system, SYSTEM_MEASURES), (gpus, GPU_MEASURES)]
        for column, (title, unit) in measures.items()
        if table[column].notna().any()
    ]
    if not cells:
        return style.nothing("The monitor has no samples from this run.")
    figure, panels = style.panels(len(cells), 2, 1.9)
    for axes, (table, column, title, unit) in zip(panels, cells, strict=True):
        values = table[column].astype(float) / unit
        for source, rows in table.groupby("source"):
            _trace(axes, rows["at"], values[rows.index], clock, **looks[source])
        top = 100 if title.endswith("(%)") else values.max() or 1
        axes.set(title=title, ylim=(-0.02 * top, 1.05 * top))
        _time_axis(axes, clock)
    if list(looks) != ["machine"]:
        style.legend(figure, looks)
    return figure
