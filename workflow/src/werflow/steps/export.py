"""One folder with all that `werflow transcribe` needs."""

from pathlib import Path

from werflow.inference.export import FILES, ExportSettings, write_export
from werflow.steps.task import Task


def run(task: Task) -> None:
    inputs, settings = task.inputs, ExportSettings(**task.settings)
    sources = {n: inputs[n] and Path(inputs[n]) for n in FILES.keys() - {"settings", "code"}}
    code = {name: Path(path) for name, path in inputs["code"].items()}
    write_export(settings, Path(inputs["weights"]), sources, code, task.outputs)
