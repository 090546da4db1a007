"""The graph of each distinct model, from its features down to its losses."""

import json
import re
from dataclasses import dataclass, field
from itertools import count
from statistics import fmean
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch

from werflow.config.model import ModelConfig, Node
from werflow.config.networks import LayeredOptions, NetworkOptions
from werflow.report.charts import style
from werflow.report.run import FinishedRun

# In inches.
BOX_WIDTH, BOX_HEIGHT = 1.48, 0.5
COLUMN, BEND, ROW, TITLE = 1.6, 0.2, 0.8, 0.55
LETTERS = 21
FILLS = {"stream": "#D4ECF9", "network": "#FBE3B1", "operation": "#EEEEEE"}


@dataclass(eq=False)
class _Box:
    """One without lines is a bend, which takes an arrow past a row that it has no business in."""

    lines: list[str] = field(default_factory=list)
    kind: str = ""
    sources: list["_Box"] = field(default_factory=list)
    row: int = 0
    x: float = 0.0

    @property
    def width(self) -> float:
        return COLUMN if self.lines else BEND


def _describe(network: NetworkOptions) -> str:
    """A network in a few words, such as `bi-gru 2 × 128`. Sizes that do not fit are left out."""
    if not isinstance(network, LayeredOptions) or not hasattr(network, "size"):
        return network.type
    sizes = network.each("size")
    shape = "-".join(map(str, sizes))
    if len(sizes) > 1 and len(set(sizes)) == 1:
        shape = f"{len(sizes)} × {sizes[0]}"
    kind = f"{'bi-' if getattr(network, 'bidirectional', False) else ''}{network.type}"
    return whole if len(whole := f"{kind} {shape}") <= LETTERS else kind


def _node_box(node: Node, model: ModelConfig, sizes: dict[str, int]) -> _Box:
    for name in node.reads("network"):
        network = model.networks[name].with_label_sizes(sizes)
        return _Box([name, _describe(network), f"→ {node.name}"], "network")
    return _Box([node.name, " ".join([node.operation, *node.reads("number")])], "operation")


def _boxes(header: dict[str, Any]) -> list[_Box]:
    """Each as high as its inputs allow, and each stream just above its first reader."""
    model = ModelConfig.model_validate(header["model"])
    streams = {
        name: _Box([name, f"{size} classes"], "stream") for name, size in header["sizes"].items()
    }
    for name, size in header["dims"].items():
        frames = 1 + sum(model.context.get(name, ()))
        streams[name] = _Box(
            [name, f"{size} values" + f" × {frames} frames" * (frames > 1)], "stream"
        )
    boxes: dict[str, _Box] = {}
    for node in model.nodes:
        box = boxes[node.name] = _node_box(node, model, header["sizes"])
        box.sources = [boxes[n] if n in boxes else streams[n] for n in node.reads("input")]
        box.sources += [streams[name] for name in node.reads("label")]
        box.row = 1 + max(source.row for source in box.sources)
    read = []
    for stream in streams.values():
        if rows := [box.row for box in boxes.values() if stream in box.sources]:
            stream.row = min(rows) - 1
            read.append(stream)
    return [*boxes.values(), *read]


def _add_bends(boxes: list[_Box]) -> None:
    bends: dict[tuple[_Box, int], _Box] = {}
    for box in list(boxes):
        for index, source in enumerate(box.sources):
            last = source
            for row in range(source.row + 1, box.row):
                last = bends.setdefault((source, row), _Box(sources=[last], row=row))
            box.sources[index] = last
    boxes += bends.values()


def _arrange(boxes: list[_Box]) -> tuple[float, float]:
    """Put each box under its inputs as far as order can. Returns the width and the height."""
    _add_bends(boxes)
    widest = 0.0
    for number in count():
        if not (row := [box for box in boxes if box.row == number]):
            break
        row.sort(key=lambda box: fmean(s.x for s in box.sources) if box.sources else style.WIDTH)
        width = sum(box.width for box in row)
        left, widest = -width / 2, max(widest, width)
        for box in row:
            box.x, left = left + box.width / 2, left + box.width
    return widest, TITLE + number * ROW


def _draw_box(axes: Axes, box: _Box, x: float, y: float) -> None:
    if not box.lines:
        axes.plot([x, x], [y, y + BOX_HEIGHT], color=style.INK, linewidth=0.8)
        return
    corner = (x - BOX_WIDTH / 2, y)
    look: style.Look = {"fc": FILLS[box.kind], "ec": style.INK, "lw": 0.6}
    shape = f"round,pad=0,rounding_size={0.2 if box.kind == 'stream' else 0.04}"
    axes.add_artist(FancyBboxPatch(corner, BOX_WIDTH, BOX_HEIGHT, shape, **look))
    for number, line in enumerate(box.lines):
        at = y + BOX_HEIGHT / 2 + 0.15 * (number - (len(box.lines) - 1) / 2)
        text = style.label(line, LETTERS if number else LETTERS - 2)
        weight = "normal" if number else "bold"
        axes.text(x, at, text, ha="center", va="center", fontsize=8, weight=weight)


def _draw_graph(axes: Axes, boxes: list[_Box], middle: float, top: float) -> None:
    for box in boxes:
        x, y = middle + box.x, top + box.row * ROW
        _draw_box(axes, box, x, y)
        for source in box.sources:
            start = (middle + source.x, y - ROW + BOX_HEIGHT)
            end = (x + (0.15 * (source.x - box.x) / COLUMN if box.lines else 0), y)
            head = "-|>" if box.lines else "-"
            look: style.Look = {"color": style.INK, "lw": 0.8, "shrinkA": 0, "shrinkB": 0}
            axes.add_artist(FancyArrowPatch(start, end, arrowstyle=head, mutation_scale=8, **look))


def _distinct(run: FinishedRun) -> dict[str, list[_Box]]:
    """Each distinct model's boxes. Experiments whose pictures would be the same share one."""
    groups: dict[str, tuple[list[str], list[_Box]]] = {}
    for name in sorted(run.models, key=lambda n: run.systems.index(n) if n in run.systems else 0):
        boxes = _boxes(run.models[name])
        picture = json.dumps([[box.lines, [s.lines for s in box.sources]] for box in boxes])
        groups.setdefault(picture, ([], boxes))[0].append(name)
    return {
        names[0] + (f" and {len(names) - 1} more" if names[1:] else ""): boxes
        for names, boxes in groups.values()
    }


def draw(run: FinishedRun) -> Figure:
    """A diagram of each distinct model's graph."""
    if not (graphs := _distinct(run)):
        return style.nothing("No network has been trained.")
    sizes = {title: _arrange(boxes) for title, boxes in graphs.items()}
    widest = max(width for width, _ in sizes.values()) + 0.1
    across, titles = min(len(graphs), max(1, int(style.WIDTH / widest))), list(graphs)
    figure = Figure()
    axes, top = figure.add_axes((0, 0, 1, 1)), 0.0
    for shelf in (titles[start : start + across] for start in range(0, len(titles), across)):
        for number, title in enumerate(shelf):
            middle = (number + 0.5) * widest
            text = "\n".join(re.findall(".{1,36}", style.label(title, 72)))
            axes.text(middle, top + TITLE - 0.12, text, ha="center", weight="bold")
            _draw_graph(axes, graphs[title], middle, top + TITLE)
        top += max(sizes[title][1] for title in shelf) - 0.15
    axes.set(xlim=(0, across * widest), ylim=(top, 0))
    axes.set_axis_off()
    figure.set_size_inches(across * widest, top)
    return figure
