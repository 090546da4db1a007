"""Words out of a set's lattices, as `tune_weights` and `score` both need them."""

from collections.abc import Sequence
from typing import Any

from werflow.kaldi.lattices import Weights
from werflow.scoring import sentences
from werflow.scoring.sentences import Sentences
from werflow.scoring.tokens import Tokenizer
from werflow.steps.task import Task


def tokenizer(task: Task) -> Tokenizer:
    settings = task.settings
    return sentences.tokenizer(
        settings["ignore"], task.inputs["map"], settings["unit"], settings["fold_case"]
    )


def references(task: Task, decoded: dict[str, Any]) -> Sentences:
    texts = {key: text for key, _, text in decoded["references"]}
    return sentences.references(texts, tokenizer(task))


def hypotheses(task: Task, decoded: dict[str, Any], grid: Sequence[Weights]) -> list[Sentences]:
    mbr, ignore = task.settings["mbr"], task.settings["ignore"]
    return sentences.hypotheses(
        task.kaldi, decoded["lattices"], decoded["words"], grid, mbr=mbr, ignore=ignore
    )
