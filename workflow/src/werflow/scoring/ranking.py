"""Experiments in one table, best on dev first, with the mean and spread over their seeds."""

import json
import math
import statistics
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from werflow.common.spreadsheet import csv_text

Result = Mapping[str, Any]
Config = Mapping[str, Any]


@dataclass
class _Row:
    """One system: an output of the experiments that differ in `seed` alone."""

    settings: dict[str, Any]
    names: dict[int, str] = field(default_factory=dict)
    runs: dict[int, dict[str, Result]] = field(default_factory=dict)
    """By seed, then by set."""

    @property
    def contest(self) -> list[tuple[str, str, int]]:
        """The unit and dev sets of a row. Only rows in which these are equal can be ranked
        together.
        """
        run = next(iter(self.runs.values()))
        return sorted((r["unit"], r["set"], r["words"]) for r in _dev(run))

    @property
    def dev_rates(self) -> list[float]:
        return [_pooled(dev) for run in self.runs.values() if (dev := _dev(run))]

    @property
    def dev_mean(self) -> float:
        return statistics.fmean(self.dev_rates or [math.inf])

    def rates(self, name: str) -> list[float]:
        return [run[name]["wer"] for run in self.runs.values() if name in run]


def _dev(run: Mapping[str, Result]) -> list[Result]:
    return [result for result in run.values() if result["role"] == "dev"]


def _pooled(results: Sequence[Result]) -> float:
    return 100 * sum(r["errors"] for r in results) / max(sum(r["words"] for r in results), 1)


def _flat(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping):
        for name, inner in value.items():
            yield from _flat(inner, f"{key}.{name}" if key else str(name))
    else:
        yield key, value


def _owner(system: str, configs: Mapping[str, Config]) -> str | None:
    """The experiment behind `NAME` or `NAME.OUTPUT`. A GMM has none."""
    while system and system not in configs:
        system = system.rpartition(".")[0]
    return system or None


def _rows(results: Sequence[Result], configs: Mapping[str, Config]) -> list[_Row]:
    rows: dict[tuple[str, str], _Row] = {}
    for result in results:
        system = result["experiment"]
        if owner := _owner(system, configs):
            settings = dict(_flat(configs[owner]))
            seed = settings.pop("seed", 0)
            identity = (json.dumps(settings, sort_keys=True), system.removeprefix(owner))
            row = rows.setdefault(identity, _Row(settings))
            # Two trials that drew the same values are one run, not two samples.
            row.names.setdefault(seed, system)
            row.runs.setdefault(seed, {}).setdefault(result["set"], result)
    return list(rows.values())


def _ranked(rows: Sequence[_Row]) -> Iterator[tuple[int, _Row]]:
    """Each row with its rank. Equal means share one. The largest comparable group comes first."""
    contests = Counter(tuple(row.contest) for row in rows)
    for contest, _ in contests.most_common():
        rivals = sorted((r for r in rows if tuple(r.contest) == contest), key=lambda r: r.dev_mean)
        means = [round(row.dev_mean, 9) for row in rivals]
        yield from ((means.index(mean) + 1, row) for mean, row in zip(means, rivals, strict=True))


def _differing(rows: Sequence[_Row]) -> list[str]:
    keys = dict.fromkeys(key for row in rows for key in row.settings)
    return [k for k in keys if any(r.settings.get(k) != rows[0].settings.get(k) for r in rows)]


def _spread(rates: Sequence[float]) -> list[str | int]:
    mean = f"{statistics.fmean(rates):.2f}" if rates else ""
    return [mean, f"{statistics.stdev(rates):.2f}" if len(rates) > 1 else "", len(rates)]


def ranking_csv(results: Sequence[Result], configs: Mapping[str, Config]) -> str:
    """The text of `ranking.csv`, from the `results` of `wer.json` and each experiment's config."""
    rows = _rows(results, configs)
    by_role = sorted(results, key=lambda result: result["role"] != "dev")
    sets = list(dict.fromkeys(result["set"] for result in by_role))
    keys = _differing(rows)
    spreads = [f"{name}.{figure}" for name in sets for figure in ("mean", "std", "n")]
    table: list[list[Any]] = [["rank", "experiments", "ranked_on", *spreads, *keys]]
    for rank, row in _ranked(rows):
        dev = _spread(row.dev_rates)[0]
        figures = [figure for name in sets for figure in _spread(row.rates(name))]
        settings = [row.settings.get(key) for key in keys]
        table.append([rank, " ".join(row.names.values()), dev, *figures, *settings])
    return csv_text(table)
