"""Moving results aside once they are not what today's config, data and code would give.

The last version of each stays in `SUPERSEDED`, until `werflow clean` frees it. Two kinds outlast
that: every version that was edited by hand, and a model for as long as there is no newer one.
"""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from glob import glob
from itertools import count
from pathlib import Path

from werflow.common.screen import screen
from werflow.engine.digests import digest_file
from werflow.engine.layout import MODELS, RECORDS, RESULTS, SUPERSEDED
from werflow.engine.plan import Plan
from werflow.engine.records import Output, Record, folder_entries


def result_records() -> dict[str, Record]:
    """The record of every result that this folder has made, by the record's file."""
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


def _recorded_outputs() -> dict[str, Output]:
    records = result_records().values()
    return {output.path: output for record in records for output in record.outputs.values()}


def _is_as_made(path: str, outputs: Mapping[str, Output]) -> bool:
    """Whether a file, or each file of a folder, has the bytes that a job gave it."""
    if path in outputs and outputs[path].intact(digest_file):
        return True
    return os.path.isdir(path) and all(
        _is_as_made(f"{path}/{name}", outputs) for name in folder_entries(path)
    )


def _has_content(path: str) -> bool:
    """False also for the empty folder that a failed job may leave."""
    return bool(folder_entries(path)) if os.path.isdir(path) else os.path.exists(path)


def _mark(path: Path) -> Path:
    """The empty file that marks a superseded result as edited by hand."""
    return path.with_name(f".{path.name}.edited")


def _make_way(target: Path, for_edited: bool) -> None:
    """Remove the version at `target`, or give it a number if it must not be lost.

    An edited model may be a damaged one, so it does not take the place of a good one.
    """
    mark = _mark(target)
    if target.exists() and (mark.exists() or (for_edited and target.name in MODELS)):
        numbered = (target.with_stem(f"{target.stem}.earlier{number}") for number in count(1))
        free = next(path for path in numbered if not path.exists())
        if mark.exists():
            _mark(free).touch()
        target.rename(free)
    shutil.rmtree(target, ignore_errors=True)
    target.unlink(missing_ok=True)
    mark.unlink(missing_ok=True)


def move_aside(paths: Iterable[str]) -> bool:
    """Move these results to `SUPERSEDED`, and return whether there were any."""
    moved, outputs = False, _recorded_outputs()
    for path in filter(_has_content, sorted(paths)):  # a folder goes first, with its files
        target = Path(SUPERSEDED, os.path.relpath(path, RESULTS))
        target.parent.mkdir(parents=True, exist_ok=True)
        _make_way(target, edited := not _is_as_made(path, outputs))
        if edited:
            _mark(target).touch()
            screen.say(f"{path} has changed since it was made. That version is kept as {target}.")
        os.replace(path, target)
        with suppress(OSError):  # as far up as the folders are empty
            os.removedirs(os.path.dirname(path))
        moved = True
    return moved


def spared() -> dict[Path, str]:
    """The superseded files and folders that `werflow clean` leaves, each with the reason."""
    outputs, reasons = _recorded_outputs(), {}
    for name in MODELS:
        for model in Path(SUPERSEDED).glob(f"*/{Path(name).stem}*"):  # the numbered ones too
            newer = f"{RESULTS}/{model.parent.name}/{name}"
            if not (_has_content(newer) and _is_as_made(newer, outputs)):
                reasons[model] = "no newer one exists"
    edited = (path for path in Path(SUPERSEDED).rglob("*") if _mark(path).exists())
    return reasons | dict.fromkeys(sorted(edited), "edited by hand")


def spared_files() -> set[str]:
    """Every file of what is `spared`, and the marks."""
    return {str(file) for path in spared() for file in (path, _mark(path), *path.rglob("*"))}
