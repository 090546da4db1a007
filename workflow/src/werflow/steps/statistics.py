"""What training needs to know of all its chunks: normalisation, label counts, and what is where."""

from typing import Any

import numpy as np

from werflow.data import tensors
from werflow.data.store import Index
from werflow.errors import WerflowError
from werflow.steps.task import Task
from werflow.steps.unaligned import check_aligned

COUNT_FLOOR = 0.5  # as `analyze-counts` adds, so that no prior is zero
SMALLEST_STD = 1e-6


def run(task: Task) -> None:
    for name, paths in task.inputs["sets"].items():
        check_aligned(name, paths, task.notes)
    sums: dict[str, Any] = {}
    spans, shapes = [], []
    paths = [path for paths in task.inputs["sets"].values() for path in paths]
    for file, index in enumerate(map(Index.load, paths)):
        shapes.append({"dims": index.dims, "sizes": index.sizes})
        if shapes[-1] != shapes[0]:
            raise WerflowError(f"the training sets differ in shape: {shapes[0]}, {shapes[-1]}.")
        rows = np.stack([np.full(len(index.ids), file), index.starts, index.frames], axis=1)
        spans.append(rows[index.labelled])
        for name, values in (index.moments | index.counts).items():
            sums[name] = sums.get(name, 0) + np.array(values, np.float64)
    arrays = {f"counts.{name}": sums[name] + COUNT_FLOOR for name in shapes[0]["sizes"]}
    for name in shapes[0]["dims"]:
        mean, square = sums[name][:, :-1] / sums[name][0, -1]
        std = np.sqrt(np.maximum(square - mean**2, 0))
        arrays[f"mean.{name}"] = mean.astype(np.float32)
        arrays[f"std.{name}"] = np.where(std > SMALLEST_STD, std, 1).astype(np.float32)
    tensors.save(task.outputs["statistics"], arrays | {"spans": np.concatenate(spans)}, shapes[0])
