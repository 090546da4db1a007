"""What lies in `work/` that today's config has no use for."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from werflow.engine import code, layout
from werflow.engine.inputs import File, manifest_file
from werflow.engine.plan import Plan
from werflow.engine.staleness import OUTPUT_DIGESTS, Staleness
from werflow.engine.step import Result, inputs_in
from werflow.engine.superseded import result_records, spared_files

_KEPT = (layout.DOWNLOADS, layout.LOCK, layout.NODES)


def _needed(plan: Plan) -> set[str]:
    """The files to keep, other than logs. A user's counts too, such as a starting checkpoint."""
    staleness, needed = Staleness(), {*result_records(), *spared_files()}
    for step in plan.steps:
        if record := staleness.record(step):
            needed |= {step.record, *(output.path for output in record.outputs.values())}
        for source in [*inputs_in(step), code.of_step(type(step))]:
            if not isinstance(source, File):
                needed.add(manifest_file(source.digest))
            elif not source.maker:
                needed.add(os.path.relpath(os.path.realpath(source.location)))
    return needed


def _files() -> Iterator[str]:
    for folder, inner, names in os.walk(layout.WORK):
        inner[:] = [name for name in inner if f"{folder}/{name}" not in _KEPT]
        yield from (path for name in names if (path := f"{folder}/{name}") not in _KEPT)


def unneeded(plan: Plan) -> list[Path]:
    """The files in `work/` that no step of the plan has made or reads."""
    needed, keys = _needed(plan), {step.key for step in plan.steps}
    results = tuple(f"{layout.WORK}/logs/{s.rule}" for s in plan.steps if isinstance(s, Result))

    def is_needed(path: str) -> bool:
        if path.endswith(".log"):
            return path.startswith(results) or Path(path).stem.rpartition("-")[2] in keys
        return os.path.relpath(os.path.realpath(path)) in needed or path in needed

    return [Path(path) for path in _files() if not is_needed(path)]


def remove(paths: list[Path]) -> None:
    for path in paths:
        path.unlink(missing_ok=True)
        with suppress(OSError):  # as far up as the folders are empty
            os.removedirs(path.parent)
    OUTPUT_DIGESTS.unlink(missing_ok=True)
