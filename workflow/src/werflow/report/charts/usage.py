"""The steps and the hardware over time, on one clock that leaves out the run's pauses."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pandas
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from werflow.plan.layout import RULES
from werflow.report.charts import style
from werflow.report.clock import PAUSE, Clock, merge
from werflow.report.run import Run

POINTS = 400  # along a line; more samples than that are averaged
MOST_PAUSES_MARKED = 30
SYSTEM_MEASURES = {"cpu_percent": ("CPU busy (%)", 1), "ram_used_bytes": ("RAM used (GiB)", 2**30)}
GPU_MEASURES = {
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
KINDS = {"runs a network": style.COLOURS[0], "runs Kaldi": style.COLOURS[4], "other": style.INK}


def _unit(clock: Clock) -> tuple[str, float]:
    return ("s", 1) if clock.seconds < 600 else ("min", 60) if clock.seconds < 3e4 else ("h", 3600)


def _time_axis(axes: Axes, clock: Clock) -> None:
    name, unit = _unit(clock)
    pauses = clock.offsets[1:]
    for offset in pauses if len(pauses) <= MOST_PAUSES_MARKED else ():
        axes.axvline(offset / unit, color=style.INK, linestyle="--", linewidth=0.7)
    left_out = f", without {len(pauses)} pause{'s' * (len(pauses) > 1)}" if len(pauses) else ""
    axes.set(xlabel=f"Time ({name}){left_out}", xlim=(0, max(clock.seconds, 1e-3) / unit))


def _date_axis(axes: Axes, clock: Clock) -> None:
    """The dates of the start and of those resumptions that there is room to name."""
    ticks: dict[float, str] = {}
    for offset, start in zip(clock.offsets, clock.starts, strict=True):
        if not ticks or offset - max(ticks) > clock.seconds / 8:
            ticks[offset] = f"{datetime.fromtimestamp(start, UTC):%Y-%m-%d\n%H:%M} UTC"
    top = axes.secondary_xaxis("top")
    top.set_xticks([offset / _unit(clock)[1] for offset in ticks], ticks.values(), fontsize=8)


def _kind(rule: str) -> str:
    known = RULES.get(rule)
    network, kaldi, other = KINDS
    return network if known and known.network else kaldi if known and known.kaldi else other


def timeline(run: Run) -> Figure:
    if run.jobs.empty:
        return style.nothing("No job has left a record.")
    clock, unit = run.clock, _unit(run.clock)[1]
    rules = dict(list(run.jobs.groupby("rule", sort=False)))
    figure, (axes,) = style.panels(1, 1, 1.1 + 0.2 * len(rules))
    for row, (rule, jobs) in enumerate(rules.items()):
        spans = merge(zip(*(clock.elapsed(jobs[c]) for c in ("started", "ended")), strict=True))
        bars = [(start / unit, (end - start) / unit) for start, end in spans]
        # The outline keeps a job of a second visible in a run of days.
        axes.broken_barh(bars, (row - 0.35, 0.7), color=KINDS[_kind(rule)], linewidth=0.5)
    axes.set_yticks(range(len(rules)), [f"{rule} ({len(jobs)})" for rule, jobs in rules.items()])
    axes.set(ylabel="Step (jobs)", ylim=(len(rules) - 0.4, -0.6))
    _time_axis(axes, clock)
    _date_axis(axes, clock)
    style.legend(figure, {kind: {"color": c, "linewidth": 6} for kind, c in KINDS.items()})
    return figure


def _table(rows: Sequence[Any], clock: Clock) -> pandas.DataFrame:
    """The samples that were taken during the run."""
    if not rows:
        return pandas.DataFrame()
    table = pandas.DataFrame(rows)
    table = table.assign(at=clock.elapsed(table["time"]), sitting=clock.sitting(table["time"]))
    return table.dropna(subset="at")


def _gpu_table(table: pandas.DataFrame) -> pandas.DataFrame:
    """Adds `source`, `throttled` and `energy`."""
    device = table["uuid"].fillna(table["node"] + table["gpu"].astype(str))
    name = "GPU " + table["gpu"].astype(str)
    if (name.groupby(device).first().duplicated()).any():
        nodes = table["node"].groupby(device).transform("first")
        name = "machine " + (pandas.factorize(nodes)[0] + 1).astype(str).astype(object) + " " + name
    table = table.assign(source=name.groupby(device).transform("first"))
    stretch = [table["source"], table["sitting"]]
    counted = table["energy_joules"].astype(float).groupby(stretch).diff()
    waited = table["time"].groupby(stretch).diff()
    estimated = (table["power_watts"].astype(float) * waited).where(waited <= PAUSE)
    joules = counted.where(counted >= 0, estimated)
    return table.assign(
        energy=joules.groupby(table["source"]).cumsum(),
        throttled=table["throttling"].ne("none").astype(float).where(table["throttling"].notna()),
    )


def _system_table(table: pandas.DataFrame) -> pandas.DataFrame:
    """Adds `source`. A node's label changes when it reboots, so they count anew in each sitting."""
    number = table.groupby("sitting")["node"].transform(lambda nodes: pandas.factorize(nodes)[0])
    several = number.max() > 0
    return table.assign(source="machine " + (number + 1).astype(str) if several else "machine")


def _trace(axes: Axes, at: pandas.Series, values: pandas.Series, clock: Clock, **look: Any) -> None:
    """Means, in a band from the lowest to the highest. The line breaks where no monitor ran."""
    step = max(clock.seconds / POINTS, 1.0)
    bins = (at / step).round()
    x, grouped = at.groupby(bins).mean(), values.groupby(bins)
    gaps = np.flatnonzero(x.diff() > max(3 * step, PAUSE, 3 * x.diff().median()))
    x, mean, low, high = (
        np.insert(series.to_numpy(float), gaps, np.nan)
        for series in (x / _unit(clock)[1], grouped.mean(), grouped.min(), grouped.max())
    )
    axes.fill_between(x, low, high, color=look["color"], alpha=0.15, linewidth=0)
    axes.plot(x, mean, **look | {"linewidth": 1, "markersize": 3, "markevery": 1 + len(x) // 8})


def _with_sources(table: pandas.DataFrame, what: str) -> pandas.DataFrame:
    count = table["source"].nunique()
    return table.assign(source=f"mean of {count} {what}") if count > 8 else table


def resources(run: Run) -> Figure:
    clock, tables = run.clock, []
    if len(system := _table(run.samples.system, clock)):
        tables.append((_with_sources(_system_table(system), "machines"), SYSTEM_MEASURES))
    if len(gpus := _table(run.samples.gpu, clock)):
        tables.append((_with_sources(_gpu_table(gpus), "GPUs"), GPU_MEASURES))
    cells = [
        (t, c, *about) for t, all_ in tables for c, about in all_.items() if t[c].notna().any()
    ]
    if not cells:
        return style.nothing("The monitor has no samples from this run.")
    looks: dict[str, style.Look] = {}
    for table, measures in tables:
        looks |= _looks(sorted(table["source"].unique()), measures is GPU_MEASURES)
    figure, panels = style.panels(len(cells), 2, 1.9)
    for axes, (table, column, title, unit) in zip(panels, cells, strict=True):
        for source, own in table.groupby("source"):
            _trace(axes, own["at"], own[column].astype(float) / unit, clock, **looks[source])
        top = 100 if title.endswith("(%)") else table[column].max() / unit or 1
        axes.set(title=title, ylim=(-0.02 * top, 1.05 * top))
        _time_axis(axes, clock)
    if len(looks) > 1:
        style.legend(figure, looks)
    return figure


def _looks(sources: list[str], gpus: bool) -> dict[str, style.Look]:
    """Eight GPUs are usual, so the eighth is dashed. A lone machine is kept apart from GPU 0."""
    if len(sources) == 1 and not gpus:
        return {sources[0]: {"color": style.INK, "marker": "."}}
    looks = style.looks(sources)
    eighth = {"color": "#888888", "marker": "*", "linestyle": "--"}
    return {name: eighth if look["color"] == style.GREY else look for name, look in looks.items()}
