"""A chunk's lattices, from a network's scores."""

from pathlib import Path

from werflow.config.recognition import Decode
from werflow.decoding.search import decode_scores
from werflow.steps.task import Task


def run(task: Task) -> None:
    model, graph, scores = (Path(task.inputs[name]) for name in ("model", "graph", "scores"))
    decode_scores(
        task.kaldi, Decode(**task.settings), model, graph, scores, task.outputs["lattices"]
    )
