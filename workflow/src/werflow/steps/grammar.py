"""The lexicon composed with the language model, which needs no acoustic model."""

from pathlib import Path

from werflow.files import read_json
from werflow.hmm import graph
from werflow.hmm.phones import Phones
from werflow.hmm.pronunciations import with_probabilities
from werflow.steps.task import Task


def run(task: Task) -> None:
    made, phones = task.outputs, Phones(**task.settings["phones"])
    lexicon, spellings = (
        task.inputs["vocabulary"]["lexicon"],
        task.inputs["vocabulary"]["spellings"],
    )
    if counts := task.inputs["counts"]:
        lexicon = with_probabilities(lexicon, read_json(counts))
    graph.write_words(lexicon, phones, made["words"], made["lexicon"])
    graph.compile_lm(task.kaldi, Path(task.inputs["lm"]), spellings, made["words"], made["lm"])
    graph.compose_grammar(task.kaldi, lexicon, phones, made["lm"], made["grammar"])
