"""What the charts have in common: sizes, colours, labels and legends."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from werflow.common.redact import redact

WIDTH, DPI = 10, 140
# Okabe and Ito's colours, without the yellow that is lost on white. A shape goes with each.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = "osD^vPX"
GREY, INK = "#BBBBBB", "#444444"
MOST_MARKERS = 16
LONGEST_NAME = 80  # the points of a search can differ anywhere in their names
SETTINGS: Any = {
    "font.family": "DejaVu Sans",
    "font.size": 9,
    "text.parse_math": False,
    "text.usetex": False,
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#E8E8E8",
    "lines.markersize": 4,
    "legend.frameon": False,
}
RING: dict[str, Any] = {"marker": "o", "ms": 11, "mfc": "none", "ls": "none", "zorder": 4}

Look = dict[str, Any]


@cache
def _glyphs() -> frozenset[int]:
    return frozenset(font_manager.get_font(font_manager.findfont("DejaVu Sans")).get_charmap())


def label(text: str, longest: int = 32) -> str:
    """A user's name for something. Letters that the font lacks would all be the same box.

    >>> label("a-very-long-name-seed-1", 12), label("話1")
    ('a-very…eed-1', '<8A71>1')
    """
    text = "".join(c if ord(c) in _glyphs() else f"<{ord(c):X}>" for c in redact(text))
    if len(text) <= longest:
        return text
    return f"{text[: longest // 2]}…{text[-((longest - 1) // 2) :]}"


def figure(height: float) -> Figure:
    return Figure(figsize=(WIDTH, height), layout="constrained")


def nothing(reason: str) -> Figure:
    empty = figure(0.5)
    empty.text(0.5, 0.5, reason, ha="center", va="center", color=INK)
    return empty


def panels(count: int, columns: int, height: float) -> tuple[Figure, list[Axes]]:
    """A grid of panels that are each `height` inches high."""
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    whole = figure(rows * height)
    return whole, [whole.add_subplot(rows, columns, number + 1) for number in range(count)]


def looks(ranked: Sequence[str]) -> dict[str, Look]:
    """A colour and a shape for each of the first few. More than that could not be told apart."""
    distinct = [
        {"color": colour, "marker": marker, "zorder": 3 - rank / 10}
        for rank, (colour, marker) in enumerate(zip(COLOURS, MARKERS, strict=True))
    ]
    rest = {"color": GREY, "marker": ".", "linewidth": 0.8, "markersize": 3, "zorder": 2}
    return {name: distinct[n] if n < len(distinct) else rest for n, name in enumerate(ranked)}


def spacing(points: int) -> int:
    """Every how many points of a line get a marker."""
    return 1 + points // MOST_MARKERS


def legend(
    whole: Figure, shown: Mapping[str, Look], keys: Mapping[str, Look] | None = None
) -> None:
    """Name what has a colour, count what is grey, and then explain the `keys`."""
    entries = [(name, look) for name, look in shown.items() if look["color"] != GREY]
    if grey := [look for look in shown.values() if look["color"] == GREY]:
        entries.append((f"{len(grey)} more", grey[0]))
    entries += [(name, {"color": INK} | look) for name, look in (keys or {}).items()]
    handles: list[Artist] = [Line2D([], [], **look) for _, look in entries]
    names = [label(name, LONGEST_NAME) for name, _ in entries]
    columns = min(len(names), 120 // (8 + max(map(len, names))))
    lines = math.ceil(len(names) / columns)
    whole.set_figheight(whole.get_figheight() + 0.2 * lines)
    whole.legend(handles, names, loc="outside upper left", ncols=columns)
