"""The experiments as a table in the terminal."""

import math
from collections.abc import Sequence
from itertools import pairwise

from rich.cells import cell_len
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from werflow.tools.watch.curves import Curve, WatchedExperiment

BARS = "▁▂▃▄▅▆▇█"
ASCII_BARS = "_.-=*#"
NUMBER_WIDTH = 9


def render(
    experiments: dict[str, WatchedExperiment],
    now: float,
    width: int,
    height: int | None = None,
    ascii_only: bool = False,
) -> RenderableType:
    """The latest experiments in full, and as many of the others, a line each, as fit `height`."""
    if not experiments:
        return Text("No metrics yet. They appear when training has finished its first chunk.")
    shown, in_full = _fit(experiments, None if height is None else height - 1)
    labels = [cell_len(printable(m)) + 2 for name in in_full for m in experiments[name].curves]
    label_width = min(max([6, *labels]), max(width // 2 - 4, 8))
    columns = ["latest", "lowest", "highest"][: 3 if width - label_width >= 46 else 1]
    trend_width = max(1, min(60, width - label_width - len(columns) * (NUMBER_WIDTH + 2) - 2))

    def table(show_header: bool = False) -> Table:
        grid = Table(box=None, pad_edge=False, show_header=show_header, header_style="dim")
        grid.add_column(
            width=label_width, no_wrap=True, overflow="crop" if ascii_only else "ellipsis"
        )
        for column in columns:
            grid.add_column(column, width=NUMBER_WIDTH, justify="right", no_wrap=True)
        grid.add_column("trend", width=trend_width, no_wrap=True, overflow="crop", style="cyan")
        return grid

    parts: list[RenderableType] = []
    if in_full:
        parts.append(table(show_header=True))
    for name in sorted(shown, key=lambda name: (name not in in_full, name)):
        parts.append(_heading(name, experiments[name], now, summary=name not in in_full))
        if name in in_full:
            parts.append(grid := table())
            for metric, curve in sorted(experiments[name].curves.items(), key=_by_importance):
                trend = sparkline(curve.values, trend_width, ASCII_BARS if ascii_only else BARS)
                label = Text(f"  {printable(metric)}")
                grid.add_row(label, *_figures(curve)[: len(columns)], trend)
    if hidden := len(experiments) - len(shown):
        parts.append(Text(f"and {hidden} older; --once lists all", style="dim"))
    return Group(*parts)


def _fit(experiments: dict[str, WatchedExperiment], rows: int | None) -> tuple[list[str], set[str]]:
    """Which experiments to show, and which of those with all their metrics."""
    names = sorted(experiments, key=lambda name: -experiments[name].updated)
    if rows is None:
        return names, set(names)
    # However many old experiments there are, they leave room for the one that is training.
    latest = len(experiments[names[0]].curves)
    reserved = latest if latest + min(len(names), 2) <= rows else 0
    if len(names) > rows - reserved:
        names = names[: max(rows - reserved - 1, 1)]
        rows -= 1
    spare, in_full = rows - len(names), set()
    for name in names:
        spare -= len(experiments[name].curves)
        if spare >= 0:
            in_full.add(name)
    return names, in_full


def _heading(name: str, experiment: WatchedExperiment, now: float, summary: bool) -> Text:
    metric, curve = min(experiment.curves.items(), key=_by_importance)
    last_step = max(curve.steps[-1] for curve in experiment.curves.values())
    line = Text(no_wrap=True, overflow="crop").append(printable(name), "bold")
    if summary:
        line.append(f"  {printable(metric)} {number(curve.values[-1])}")
    position = experiment.position or f"step {last_step}"
    return line.append(f"  {position}, {age(now - experiment.updated)} ago", "dim")


def _by_importance(item: tuple[str, Curve]) -> tuple[bool, bool, bool, str]:
    name = item[0]
    quality = name.endswith(("error", "loss"))
    return not name.startswith("valid/"), not quality, name.startswith("lr/"), name


def _figures(curve: Curve) -> list[Text]:
    finite = list(filter(math.isfinite, curve.values))
    values = curve.values[-1], min(finite, default=math.nan), max(finite, default=math.nan)
    return [Text(number(value), "" if math.isfinite(value) else "bold red") for value in values]


def printable(text: str) -> str:
    r"""The text with control characters escaped, so that no name can command the terminal.

    >>> print(printable("é\x1b[2J"))
    é\x1b[2J
    """
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def number(value: float) -> str:
    """A value in at most `NUMBER_WIDTH` characters.

    >>> [number(value) for value in (0.123456, 91234.5, 2.5e-7, -1.23456e-7, float("nan"))]
    ['0.1235', '91,234', '2.5e-07', '-1.2e-07', 'nan']
    """
    text = f"{value:,.0f}" if 1000 <= abs(value) < 1e7 else f"{value:.4g}"
    return text if len(text) <= NUMBER_WIDTH else f"{value:.2g}"


def age(seconds: float) -> str:
    """A duration in its largest whole unit.

    >>> [age(seconds) for seconds in (-3, 59, 150, 7200, 1e6)]
    ['0 s', '59 s', '2 min', '2 h', '11 d']
    """
    for unit, length in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= length:
            return f"{seconds // length:.0f} {unit}"
    return f"{max(int(seconds), 0)} s"


def sparkline(values: Sequence[float], width: int, bars: str = BARS) -> str:
    """The whole curve in at most `width` bars, each the mean of its share of the points.

    >>> sparkline([8, 8, 4, 4, 1, 1, float("nan"), 1], width=4)
    '█▄▁!'
    """
    count = min(width, len(values))
    edges = [len(values) * index // count for index in range(count + 1)]
    means = [sum(values[a:b]) / (b - a) for a, b in pairwise(edges)]
    finite = list(filter(math.isfinite, means))
    low, high = min(finite, default=0), max(finite, default=0)
    # Means of equal values differ in their last digits, which must not be drawn as a slope.
    span = math.inf if math.isclose(low, high) else high - low
    heights = [(mean - low) / span * (len(bars) - 1) for mean in means]
    return "".join(bars[round(height)] if math.isfinite(height) else "!" for height in heights)
