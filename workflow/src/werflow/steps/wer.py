"""Every system's score on every set that has transcripts, with its provenance and a ranking."""

import platform
from typing import Any

from werflow.data import tensors
from werflow.files import read_json, write_json
from werflow.scoring.errors import Counts
from werflow.scoring.ranking import ranking_csv
from werflow.screen import screen
from werflow.steps import circumstances
from werflow.steps.task import Task

FORMAT = 1


def _line(result: dict[str, Any]) -> str:
    counts = Counts(*(result[key] for key in ("words", "insertions", "deletions", "substitutions")))
    line = counts.kaldi_line().replace("%WER", "%CER" if result["unit"] == "character" else "%WER")
    return f"{line} {result['experiment']}/{result['set']}\n"


def _provenance(task: Task) -> dict[str, Any]:
    planned = task.settings["provenance"]
    versions = planned["versions"] | {
        "python": platform.python_version(),
        "kaldi": circumstances.kaldi_version(task.kaldi),
    }
    found = {"git": circumstances.commit(), "hardware": circumstances.hardware()}
    return found | planned | {"versions": versions}


def run(task: Task) -> None:
    chosen = {
        name: tensors.load(path, ())[1]["chosen"] for name, path in task.inputs["models"].items()
    }
    results = []
    for path in task.inputs["scores"]:
        result = {k: v for k, v in read_json(path).items() if k not in ("format", "dev_grid")}
        if "wer" in result:
            epochs = [each["epoch"] for each in chosen.get(result["experiment"], [])]
            results.append(result | {"epochs": epochs})
    text = "".join(map(_line, results))
    task.outputs["text"].write_text(text, encoding="utf-8")
    provenance = _provenance(task)
    summary = {"format": FORMAT, "results": results, "provenance": provenance}
    write_json(task.outputs["json"], summary)
    configs = {name: each["config"] for name, each in provenance["experiments"].items()}
    task.outputs["ranking"].write_text(ranking_csv(results, configs), encoding="utf-8", newline="")
    screen.say(text.rstrip())
