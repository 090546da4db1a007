"""HCLG, the decoding graph."""

from pathlib import Path

from werflow.hmm.graph import compose_graph
from werflow.lang.phones import Phones
from werflow.steps.task import Task


def run(task: Task) -> None:
    grammar, tree, model = (Path(task.inputs[name]) for name in ("grammar", "tree", "model"))
    phones = Phones(**task.settings["phones"])
    compose_graph(task.kaldi, grammar, phones, tree, model, task.outputs["graph"])
