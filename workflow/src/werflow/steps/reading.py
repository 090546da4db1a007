"""Words out of a set's lattices, as `tune_weights` and `score` both need them."""

from collections.abc import Sequence
from typing import Any

from werflow.kaldi.lattices import Weights, best_paths, least_risk_paths
from werflow.kaldi.vectors import read_symbols
from werflow.scoring.tokens import Tokenizer, read_map
from werflow.steps.task import Task

Sentences = dict[str, list[str]]


def tokenizer(task: Task) -> Tokenizer:
    settings, mapping = task.settings, read_map(task.inputs["map"]) if task.inputs["map"] else {}
    return Tokenizer(
        settings["ignore"], mapping, settings["unit"] == "character", settings["fold_case"]
    )


def references(task: Task, decoded: dict[str, Any]) -> Sentences:
    tokens = tokenizer(task)
    return {key: tokens(text.split()) for key, _, text in decoded["references"] if text is not None}


def hypotheses(task: Task, decoded: dict[str, Any], grid: Sequence[Weights]) -> list[Sentences]:
    words, ignored = read_symbols(decoded["words"]), set(task.settings["ignore"])
    if task.settings["mbr"]:
        found = least_risk_paths(task.kaldi, decoded["lattices"], grid)
    else:
        found = best_paths(task.kaldi, decoded["lattices"][0], grid)
    return [
        {key: [words[n] for n in ids if words[n] not in ignored] for key, ids in paths.items()}
        for paths in found
    ]
