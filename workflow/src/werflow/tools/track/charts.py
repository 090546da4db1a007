"""The tracker's pictures. matplotlib loads late: most cron runs find nothing to draw."""

from pathlib import Path
from typing import TYPE_CHECKING

from werflow.common.files import replacing
from werflow.monitor import Samples
from werflow.tools.track.records import CommitRecord

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's colours, whose vermilion is kept for regressions.
COLOURS = ("#0072B2", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#000000")
ALARM = "#D55E00"
MARKERS = "osD^v"
MOST_LABELS = 30
FEWEST_SAMPLES = 5


def draw_history(records: list[CommitRecord], path: Path) -> None:
    figure = _figure(4.6)
    axes = figure.subplots()
    names = list(dict.fromkeys(score.name for record in records for score in record.results))
    for index, name in enumerate(names):
        _draw_series(axes, records, name, index, (index - (len(names) - 1) / 2) * 0.2 / len(names))
    for status, colour in [("regression", ALARM), ("failed", "#777777")]:
        places = [place for place, record in enumerate(records) if record.status == status]
        for place in places:
            label = status if place == places[0] else None
            hatch = "//" if status == "failed" else None
            axes.axvspan(
                place - 0.3, place + 0.3, color=colour, alpha=0.2, hatch=hatch, label=label
            )
    ticks = range(len(records) - 1, -1, -(1 + (len(records) - 1) // MOST_LABELS))
    labels = [records[place].commit[:8] for place in ticks]
    axes.set_xticks(ticks, labels, rotation=45, ha="right", family="monospace")
    axes.set(xlabel="Commit, oldest first", ylabel="WER (%), with 95% interval")
    axes.set_xlim(-0.6, len(records) - 0.4)
    axes.grid(axis="y", alpha=0.3)
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    _save(figure, path)


def _draw_series(
    axes: "Axes", records: list[CommitRecord], name: str, index: int, shift: float
) -> None:
    points = [(n + shift, s) for n, r in enumerate(records) for s in r.results if s.name == name]
    colour = COLOURS[index % len(COLOURS)]
    axes.plot(
        [place for place, _ in points],
        [score.wer for _, score in points],
        color=colour,
        marker=MARKERS[index % len(MARKERS)],
        markersize=5 if len(records) <= 2 * MOST_LABELS else 2,
        label=name.replace("$", r"\$"),
    )
    if bars := [(place, *score.interval) for place, score in points if score.interval]:
        places, lows, highs = zip(*bars, strict=True)
        axes.vlines(places, lows, highs, color=colour, alpha=0.45)


def draw_usage(samples: Samples, path: Path) -> None:
    """CPU load, and each GPU's load and power. A run of a few seconds gets no chart."""
    if len(samples.system) < FEWEST_SAMPLES:
        return
    start, figure = samples.system[0].time, _figure(4.6 if samples.gpu else 2.8)
    panels = figure.subplots(2 if samples.gpu else 1, sharex=True, squeeze=False)[:, 0]
    times = [row.time - start for row in samples.system]
    panels[0].plot(times, [row.cpu_percent for row in samples.system], c="#777777", label="CPU")
    for index in sorted({row.gpu for row in samples.gpu}):
        rows = [row for row in samples.gpu if row.gpu == index]
        times, colour = [row.time - start for row in rows], COLOURS[index % len(COLOURS)]
        panels[0].plot(times, [row.sm_percent for row in rows], c=colour, label=f"GPU {index}")
        panels[1].plot(times, [row.power_watts for row in rows], c=colour)
        panels[1].set(ylabel="GPU power (W)")
    panels[0].set(ylabel="Busy (%)", ylim=(0, 105))
    panels[-1].set(xlabel="Time (s)")
    figure.legend(loc="outside upper center", ncols=5, frameon=False)
    _save(figure, path)


def _figure(height: float) -> "Figure":
    from matplotlib.figure import Figure

    return Figure(figsize=(10, height), layout="constrained")


def _save(figure: "Figure", path: Path) -> None:
    with replacing(path) as scratch:
        figure.savefig(scratch, format="png", dpi=120)
