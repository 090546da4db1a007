"""A set's hypotheses at the weights chosen on dev, and their errors if it has transcripts."""

from werflow.files import read_json, write_json
from werflow.scoring.summary import alignment_text, summarise
from werflow.steps import reading
from werflow.steps.task import Task

FORMAT = 1


def run(task: Task) -> None:
    inputs, weights = task.inputs, read_json(task.inputs["weights"])
    (said,) = reading.hypotheses(task, inputs, [(weights["lm_weight"], weights["penalty"])])
    speakers = {key: speaker for key, speaker, _ in inputs["references"]}
    lines = (" ".join([key, *said.get(key, [])]) + "\n" for key in speakers)
    task.outputs["hypotheses"].write_text("".join(lines), encoding="utf-8")
    tokens, references = reading.tokenizer(task), reading.references(task, inputs)
    hypotheses = {key: tokens(words) for key, words in said.items()}
    task.outputs["alignment"].write_text(alignment_text(references, hypotheses), encoding="utf-8")
    result = {
        "format": FORMAT,
        "experiment": task.wildcards["owner"],
        "set": task.wildcards["set"],
        **{key: task.settings[key] for key in ("role", "unit")},
        **{key: weights[key] for key in ("lm_weight", "penalty")},
        **(summarise(references, hypotheses, speakers) if any(references.values()) else {}),
    }
    write_json(task.outputs["score"], result | {"dev_grid": weights["grid"]})
