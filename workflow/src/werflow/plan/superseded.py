"""Moving results aside once they are not what today's config, data and code would give."""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from glob import glob
from pathlib import Path

from werflow.plan.jobs import Job
from werflow.plan.layout import RESULTS, RULES, SUPERSEDED, WORK, record_file
from werflow.plan.staleness import read_record


def stale_results(running: Iterable[Job]) -> list[str]:
    """They go before the run starts, so that a run that fails leaves no old number in place."""
    return [path for job in running if job.rule.published for path in job.outputs.values()]


def _belongs(owner: str, experiments: Collection[str]) -> bool:
    return any(owner == name or owner.startswith(f"{name}.") for name in [*experiments, "gmm"])


def unwanted_results(planned_logs: Collection[str], experiments: Collection[str]) -> Iterator[str]:
    """Results for sets and outputs that these experiments no longer have.

    Other experiments' folders stay: one working folder may serve several configs in turn.
    """
    experiments = {
        *experiments,
        *(Path(log).relative_to(WORK).parts[0] for log in planned_logs if "/jobs/score/" in log),
    }
    for rule in (rule for rule in RULES.values() if rule.published):
        for record in glob(record_file(rule.log).format_map(dict.fromkeys(rule.wildcards, "*"))):
            log = record.removesuffix(".json") + ".log"
            if log not in planned_logs and (done := read_record(log)):
                wildcards = done["wildcards"]
                if "owner" not in wildcards or _belongs(wildcards["owner"], experiments):
                    yield from (path.format_map(wildcards) for path in rule.outputs.values())


def move_aside(paths: Iterable[str]) -> int:
    """Returns how many there were to move."""
    present = [path for path in paths if os.path.exists(path)]
    for path in present:
        target = Path(SUPERSEDED, os.path.relpath(path, RESULTS))
        target.parent.mkdir(parents=True, exist_ok=True)
        os.replace(path, target)
        with suppress(OSError):  # as far up as the folders are empty
            os.removedirs(os.path.dirname(path))
    return len(present)
