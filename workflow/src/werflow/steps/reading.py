"""What the steps share."""

from pathlib import Path
from typing import Any

from werflow.config.recognition import Score
from werflow.scoring.sets import DecodedSet, Reference
from werflow.steps.task import Task


def decoded(inputs: dict[str, Any]) -> DecodedSet:
    lattices = [list(map(Path, system)) for system in inputs["lattices"]]
    references = [Reference(*row) for row in inputs["references"]]
    return DecodedSet(lattices, Path(inputs["words"]), references)


def scoring(task: Task) -> tuple[Score, Path | None]:
    options = {key: value for key, value in task.settings.items() if key != "role"}
    return Score(**options), task.inputs["map"] and Path(task.inputs["map"])
