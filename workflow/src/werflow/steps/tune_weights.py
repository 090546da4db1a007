"""The LM weight and insertion penalty that do best on the dev sets."""

from dataclasses import asdict
from functools import cache
from itertools import product

from werflow.files import write_json
from werflow.scoring.errors import Counts, count
from werflow.scoring.weights import choose
from werflow.steps import reading
from werflow.steps.task import Task


def run(task: Task) -> None:
    grid = list(product(task.settings["lm_weights"], task.settings["penalties"]))
    table, tokens = dict.fromkeys(grid, Counts()), reading.tokenizer(task)

    @cache  # most utterances come out the same at most points
    def errors(reference: tuple[str, ...], hypothesis: tuple[str, ...]) -> Counts:
        return count(reference, tokens(hypothesis))

    for decoded in task.inputs["sets"]:
        references = reading.references(task, decoded)
        for point, said in zip(grid, reading.hypotheses(task, decoded, grid), strict=True):
            each = (errors(tuple(ref), tuple(said.get(key, ()))) for key, ref in references.items())
            table[point] = sum(each, table[point])
    weight, penalty = choose(table)
    rows = [
        {"lm_weight": point[0], "penalty": point[1], "wer": counts.rate, **asdict(counts)}
        for point, counts in table.items()
    ]
    write_json(task.outputs["weights"], {"lm_weight": weight, "penalty": penalty, "grid": rows})
