"""Loss, frame accuracy and learning rate by epoch."""

from itertools import cycle

import pandas
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from werflow.report.charts import style
from werflow.report.run import FinishedRun

TRAIN = {"linestyle": ":", "marker": "none"}
DEV_LINES = ("-", "--", "-.")
LOGARITHMIC_FROM = 10  # times between the lowest rate and the highest


def _dev_sets(table: pandas.DataFrame) -> list[str]:
    return [
        column.removeprefix("valid_").removesuffix("_loss")
        for column in table
        if column.startswith("valid_") and column.endswith("_loss")
    ]


def _curves(
    loss: Axes, accuracy: Axes, table: pandas.DataFrame, look: style.Look, lines: dict[str, str]
) -> None:
    # A lone point has no line to show it.
    train = look | (TRAIN if len(table) > 1 else {"markerfacecolor": "none"})
    curves: dict[str, style.Look] = {} if look["color"] == style.GREY else {"train": train}
    curves |= {f"valid_{name}": look | {"linestyle": lines[name]} for name in _dev_sets(table)}
    x, chosen = table["progress"], table["chosen"] == 1
    for prefix, look in curves.items():
        values = {loss: table[f"{prefix}_loss"], accuracy: 100 * (1 - table[f"{prefix}_error"])}
        for axes, y in values.items():
            axes.plot(x, y, markevery=style.spacing(len(x)), **look)
            if prefix != "train" and look["color"] != style.GREY:
                axes.plot(x[chosen], y[chosen], color=look["color"], **style.RING)


def _rates(axes: Axes, table: pandas.DataFrame, look: style.Look) -> list[float]:
    """One line for the networks that share a rate. Their names appear where rates differ."""
    networks: dict[tuple[float, ...], list[str]] = {}
    for column in (column for column in table if column.startswith("lr_")):
        if table[column].gt(0).any():
            networks.setdefault(tuple(table[column]), []).append(column.removeprefix("lr_"))
    x = table["progress"]
    for rates, names in networks.items():
        axes.plot(x, rates, markevery=style.spacing(len(x)), **look)
        if len(networks) > 1 and look["color"] != style.GREY:
            name, at = style.label(", ".join(names), 24), (x.iloc[0], rates[0])
            axes.annotate(name, at, (3, 4), textcoords="offset points", fontsize=7)
    return [rate for rates in networks for rate in rates if rate > 0]


def _scale_rates(axes: Axes, rates: list[float]) -> None:
    if rates and (ratio := max(rates) / min(rates)) > LOGARITHMIC_FROM:
        axes.set_yscale("log", nonpositive="mask")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if ratio < 1000 else (1,)))
        axes.yaxis.set_minor_formatter(NullFormatter())
    else:
        axes.set_ylim(0, 1.12 * max(rates, default=1))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda rate, _: f"{rate:.3g}"))


def draw(run: FinishedRun) -> Figure:
    """The learning curves: loss, frame accuracy and learning rate, by epoch."""
    if not run.epochs:
        return style.nothing("No network has been trained.")
    figure, (loss, accuracy, rate) = style.panels(3, 3, 3.2)
    looks = {name: look for name, look in style.looks(run.systems).items() if name in run.epochs}
    sets = dict.fromkeys(name for table in run.epochs.values() for name in _dev_sets(table))
    lines, rates = dict(zip(sets, cycle(DEV_LINES))), []
    for name, look in looks.items():
        _curves(loss, accuracy, run.epochs[name], look, lines)
        rates += _rates(rate, run.epochs[name], look)
    _scale_rates(rate, rates)
    titles = {loss: "Loss per frame", accuracy: "Frame accuracy (%)", rate: "Learning rate"}
    for axes, title in titles.items():
        axes.set(xlabel="Epoch", ylabel=title)
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    keys = {"training": TRAIN, **{name: {"linestyle": line} for name, line in lines.items()}}
    style.legend(figure, looks, keys | {"chosen model": style.RING})
    return figure
