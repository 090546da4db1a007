"""Error rates by system, by speaker, and by the weights tried on dev."""

import numpy as np
import pandas
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from werflow.report.charts import style
from werflow.report.run import MEASURES, FinishedRun, Score

UNSCORED = "No set with transcripts has been scored."
MOST_NAMED_SPEAKERS = 24
SHORT_NAME = 26  # letters that leave room for two panels side by side
ROW = 0.24  # inches
WEIGHTS = {"lm_weight": "LM weight", "penalty": "Insertion penalty"}


def _by_set(run: FinishedRun) -> dict[tuple[str, str], list[Score]]:
    """The scores by set and measure, as a WER and a CER share no axis. Best on dev first."""
    groups: dict[tuple[str, str], list[Score]] = {}
    for score in run.scores:
        groups.setdefault((score["set"], MEASURES[score["unit"]]), []).append(score)
    for scores in groups.values():
        scores.sort(key=lambda score: run.systems.index(score["experiment"]))
    return groups


def _name_rows(axes: Axes, names: list[str], longest: int = SHORT_NAME) -> None:
    axes.set_yticks(range(len(names)), [style.label(name, longest) for name in names])
    axes.set_ylim(len(names) - 0.4, -0.6)


def _intervals(axes: Axes, scores: list[Score], looks: dict[str, style.Look]) -> None:
    for row, score in enumerate(scores):
        look, (low, high) = looks[score["experiment"]], score["interval"]
        look = {"color": style.INK, "marker": "o"} if look["color"] == style.GREY else look
        axes.hlines(row, low, high, color=look["color"], linewidth=1.5)
        axes.plot(score["wer"], row, markersize=6, clip_on=False, **look)
        at = (max(high, score["wer"]), row)
        axes.annotate(f"{score['wer']:.2f}", at, (6, 0), textcoords="offset points", va="center")
    _name_rows(axes, [score["experiment"] for score in scores], style.LONGEST_NAME)
    axes.set_xlim(0, 1.2 * max(1, *(max(s["wer"], s["interval"][1]) for s in scores)))


def by_system(run: FinishedRun) -> Figure:
    """A chart of each system's error rate, with its 95% interval."""
    if not (groups := _by_set(run)):
        return style.nothing(UNSCORED)
    columns = 2 if max(map(len, run.systems)) <= SHORT_NAME else 1
    figure, panels = style.panels(len(groups), columns, 1 + ROW * max(map(len, groups.values())))
    for axes, ((name, measure), scores) in zip(panels, groups.items(), strict=True):
        _intervals(axes, scores, style.looks(run.systems))
        axes.set(title=style.label(name), xlabel=f"{measure} (%), with 95% interval")
    return figure


def _speaker_table(scores: list[Score]) -> pandas.DataFrame:
    """A row per speaker, the hardest first, and a column per system."""
    table = pandas.DataFrame(
        {s["experiment"]: {row["speaker"]: row["wer"] for row in s["speakers"]} for s in scores}
    )
    return table.loc[table.mean(axis=1).sort_values(ascending=False, kind="stable").index]


def _named_speakers(axes: Axes, table: pandas.DataFrame, looks: dict[str, style.Look]) -> None:
    coloured = [name for name in table if looks[name]["color"] != style.GREY]
    # Small shifts keep equal rates from hiding each other.
    shifts = {name: 0.6 * ((n + 0.5) / len(coloured) - 0.5) for n, name in enumerate(coloured)}
    for name in table:
        rows = np.arange(len(table)) + shifts.get(name, 0)
        axes.plot(table[name], rows, linestyle="none", clip_on=False, **looks[name])
    _name_rows(axes, list(table.index))
    axes.set_xlim(0, 1.05 * max(1, table.max(axis=None)))


def _ranked_speakers(axes: Axes, table: pandas.DataFrame, looks: dict[str, style.Look]) -> None:
    for name in table:
        rates = table[name].dropna().sort_values(ascending=False)
        ranks = range(1, len(rates) + 1)
        axes.plot(rates, ranks, markevery=style.spacing(len(rates)), **looks[name])
    axes.set(ylabel=f"{len(table)} speakers, each system's worst first", xlim=(0, None))
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    axes.invert_yaxis()


def by_speaker(run: FinishedRun) -> Figure:
    """A chart of each speaker's error rate."""
    if not (groups := _by_set(run)):
        return style.nothing(UNSCORED)
    tables, looks = [_speaker_table(s) for s in groups.values()], style.looks(run.systems)
    rows = max(len(table) if len(table) <= MOST_NAMED_SPEAKERS else 12 for table in tables)
    figure, panels = style.panels(len(groups), 2, 1.1 + ROW * rows)
    for axes, (name, measure), table in zip(panels, groups, tables, strict=True):
        draw = _named_speakers if len(table) <= MOST_NAMED_SPEAKERS else _ranked_speakers
        draw(axes, table, looks)
        axes.set(title=style.label(name), xlabel=f"{measure} (%)")
    style.legend(figure, {n: look for n, look in looks.items() if any(n in t for t in tables)})
    return figure


def _sweep(axes: Axes, score: Score, varied: str, look: style.Look) -> None:
    """One weight's effect while the other has its chosen value."""
    (fixed,) = set(WEIGHTS) - {varied}
    grid = pandas.DataFrame(score["dev_grid"])
    line = grid[grid[fixed] == score[fixed]].sort_values(varied)
    axes.plot(line[varied], line["wer"], markevery=style.spacing(len(line)), **look)
    if look["color"] != style.GREY:
        chosen = line[line[varied] == score[varied]]
        axes.plot(chosen[varied], chosen["wer"], color=look["color"], **style.RING)


def by_weight(run: FinishedRun) -> Figure:
    """A chart of the dev error rate against the LM weight and the penalty."""
    tuned = {s["experiment"]: s for s in run.decoded if any(r["words"] for r in s["dev_grid"])}
    if not tuned:
        return style.nothing(UNSCORED)
    looks = {name: look for name, look in style.looks(run.systems).items() if name in tuned}
    units = dict.fromkeys(score["unit"] for score in tuned.values())
    penalties = {row["penalty"] for score in tuned.values() for row in score["dev_grid"]}
    varied = list(WEIGHTS) if len(penalties) > 1 else ["lm_weight"]
    cells = [(unit, weight) for unit in units for weight in varied]
    figure, panels = style.panels(len(cells), 2, 3)
    for axes, (unit, weight) in zip(panels, cells, strict=True):
        for name in (name for name in looks if tuned[name]["unit"] == unit):
            _sweep(axes, tuned[name], weight, looks[name])
        axes.set(xlabel=WEIGHTS[weight], ylabel=f"{MEASURES[unit]} on dev (%)")
        axes.margins(y=0.1)
        axes.set_ylim(bottom=max(0, axes.get_ylim()[0]))
    style.legend(figure, looks, {"chosen weights": style.RING})
    return figure
