"""An n-gram of the training text."""

from werflow.hmm.ngram import write_arpa
from werflow.steps.task import Task


def run(task: Task) -> None:
    sentences = ((line or "").split() for line in task.inputs["text"])
    write_arpa(sentences, task.settings["order"], task.outputs["lm"])
