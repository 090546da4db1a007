"""Moving results aside once they are not what today's config, data and code would give."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from glob import glob
from pathlib import Path

from werflow.engine.layout import RECORDS, RESULTS, SUPERSEDED
from werflow.engine.plan import Plan
from werflow.engine.records import Record


def result_records() -> dict[str, Record]:
    """Of every result that this folder has made, by file."""
    records = {path: Record.read(path) for path in glob(f"{RECORDS}/*/result*.json")}
    return {path: record for path, record in records.items() if record}


def unwanted_results(plan: Plan) -> Iterator[str]:
    """Results for sets and outputs that the plan's systems no longer have.

    Other experiments' folders stay: one working folder may serve several configs in turn.
    """
    planned = {result.record for result in plan.results}
    owned = tuple(f"{name}." for name in plan.systems)
    for path, record in result_records().items():
        system = record.wildcards.get("system")
        if path not in planned and (not system or f"{system}.".startswith(owned)):
            yield from (output.path for output in record.outputs.values())


def move_aside(paths: Iterable[str]) -> bool:
    """Returns whether there were any to move."""
    moved = False
    for path in filter(os.path.exists, sorted(paths)):  # a folder goes first, with its files
        target = Path(SUPERSEDED, os.path.relpath(path, RESULTS))
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.rmtree(target, ignore_errors=True)
        os.replace(path, target)
        with suppress(OSError):  # as far up as the folders are empty
            os.removedirs(os.path.dirname(path))
        moved = True
    return moved
