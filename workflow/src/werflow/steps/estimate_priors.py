"""The model with, in place of its label counts, the sums of its own posteriors on training data."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from werflow.data import tensors
from werflow.data.store import Index, Table, runs
from werflow.steps.statistics import COUNT_FLOOR
from werflow.steps.task import Task
from werflow.training.acoustic import Acoustic
from werflow.training.device import computing
from werflow.training.inference import BATCH_FRAMES, scores

SAMPLE_FRAMES = 400_000


def _sample(chunks: Sequence[Mapping[str, str]]) -> Iterator[tuple[Table, list[int]]]:
    step = math.ceil(sum(sum(Index.load(c["index"]).frames) for c in chunks) / SAMPLE_FRAMES)
    for chunk in chunks:
        index = Index.load(chunk["index"])
        wanted = np.flatnonzero(index.labelled)[::step].tolist()
        for members, table in runs(chunk["frames"], index, wanted, BATCH_FRAMES):
            yield table, [index.frames[number] for number in members]


def run(task: Task) -> None:
    arrays, header = tensors.load(task.inputs["model"])
    with computing(task.settings["device"], task.threads) as device:
        acoustic = Acoustic.from_arrays(arrays, header, device)
        for label, output in task.settings["outputs"].items():
            priors = acoustic.log_priors(label).cpu().numpy()
            counts = np.full(len(priors), COUNT_FLOOR)
            for table, lengths in _sample(task.inputs["chunks"]):
                for matrix in scores(acoustic, table, lengths, output):
                    counts += np.exp(matrix + priors).sum(axis=0, dtype=np.float64)
            arrays[f"counts.{label}"] = counts
    tensors.save(task.outputs["model"], arrays, header)
