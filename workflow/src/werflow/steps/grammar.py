"""The lexicon composed with the language model, which needs no acoustic model."""

from pathlib import Path

from werflow.hmm import graph
from werflow.hmm.phones import Phones
from werflow.steps.task import Task


def run(task: Task) -> None:
    made, phones = task.outputs, Phones(**task.settings["phones"])
    lexicon, spellings = (
        task.inputs["vocabulary"]["lexicon"],
        task.inputs["vocabulary"]["spellings"],
    )
    graph.write_words(lexicon, phones, made["words"], made["lexicon"])
    graph.compile_lm(task.kaldi, Path(task.inputs["lm"]), spellings, made["words"], made["lm"])
    graph.compose_grammar(task.kaldi, lexicon, phones, made["lm"], made["grammar"])
