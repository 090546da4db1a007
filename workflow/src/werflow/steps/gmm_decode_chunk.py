"""A chunk's lattices, by the GMM."""

from pathlib import Path

from werflow.config.recognition import Decode
from werflow.decoding.search import decode_features
from werflow.steps.task import Task


def run(task: Task) -> None:
    model, graph, features = (Path(task.inputs[name]) for name in ("model", "graph", "features"))
    decode_features(
        task.kaldi, Decode(**task.settings), model, graph, features, task.outputs["lattices"]
    )
