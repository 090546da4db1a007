"""The lexicon composed with the language model, which needs no acoustic model."""

from pathlib import Path

from werflow.lang.grammar import GrammarFiles, build_grammar
from werflow.lang.phones import Phones
from werflow.lang.words import Vocabulary
from werflow.steps.task import Task


def run(task: Task) -> None:
    inputs, phones = task.inputs, Phones(**task.settings["phones"])
    vocabulary, counts = (
        Vocabulary(**inputs["vocabulary"]),
        inputs["counts"] and Path(inputs["counts"]),
    )
    build_grammar(
        task.kaldi, phones, vocabulary, Path(inputs["lm"]), counts, GrammarFiles(**task.outputs)
    )
