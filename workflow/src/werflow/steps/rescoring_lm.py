"""The graph's language model and the one that replaces it, as rescoring reads them."""

from pathlib import Path

from werflow.decoding import rescoring
from werflow.steps.task import Task


def run(task: Task) -> None:
    old, new, words = (Path(task.inputs[name]) for name in ("old", "new", "words"))
    rescoring.compile_old(task.kaldi, old, words, task.outputs["old"])
    rescoring.compile_new(task.kaldi, new, words, task.outputs["new"])
