"""The time, memory and GPU energy that each rule took."""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise

import pandas

from werflow.monitor import Samples, gpu_energy
from werflow.report.clock import PAUSE, merge


@dataclass(frozen=True)
class StageCost:
    """The time, memory and energy that one rule's jobs took."""

    name: str
    jobs: int
    seconds: float
    """On the clock, during which at least one of its jobs ran."""
    job_seconds: float
    peak_memory: int
    joules: float | None


def _periods(jobs: pandas.DataFrame) -> Iterator[tuple[float, float, list[str]]]:
    """Time, cut wherever a job starts or ends, with the rules that ran in each piece."""
    changes = [
        (time, rule, change)
        for column, change in (("started", 1), ("ended", -1))
        for time, rule in zip(jobs[column], jobs["rule"], strict=True)
    ]
    running = Counter[str]()
    for (start, rule, change), (end, _, _) in pairwise(sorted(changes)):
        running[rule] += change
        if end > start:
            yield start, end, sorted(+running)


def _energy(jobs: pandas.DataFrame, samples: Samples) -> dict[str, float]:
    """Each joule counts once: rules that overlap share it, but those that run a network first."""
    joules: dict[str, float] = defaultdict(float)
    networks = set(jobs["rule"][jobs["torch"]])
    times = [row.time for row in samples.gpu]
    for rules, same in groupby(_periods(jobs), key=lambda period: period[2]):
        pieces = list(same)
        start, end = pieces[0][0], pieces[-1][1]
        near = samples.gpu[bisect(times, start - PAUSE) : bisect(times, end + PAUSE)]
        if rules and (used := gpu_energy(Samples([], near), start, end)) is not None:
            payers = [rule for rule in rules if rule in networks] or rules
            for rule in rules:
                joules[rule] += used / len(payers) if rule in payers else 0.0
    return joules


def _stage(name: str, jobs: pandas.DataFrame, joules: float | None) -> StageCost:
    spans = merge(zip(jobs["started"], jobs["ended"], strict=True))
    seconds = sum(end - start for start, end in spans)
    return StageCost(
        name, len(jobs), seconds, jobs["seconds"].sum(), jobs["peak_memory"].max(), joules
    )


def stages(jobs: pandas.DataFrame, samples: Samples) -> list[StageCost]:
    """A row for each rule, in the order in which they began, and then one for all of them."""
    if jobs.empty:
        return []
    joules = _energy(jobs, samples)
    rows = [
        _stage(rule, group, joules.get(rule)) for rule, group in jobs.groupby("rule", sort=False)
    ]
    return [*rows, _stage("All", jobs, sum(joules.values()) if joules else None)]
