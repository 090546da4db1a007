"""One folder with all that `werflow transcribe` needs."""

import shutil
import zipfile
from pathlib import Path

from werflow.files import read_json, write_json
from werflow.steps.task import Task


def run(task: Task) -> None:
    for name in task.outputs.keys() - {"settings", "code"}:
        if source := task.inputs[name]:
            shutil.copyfile(source, task.outputs[name])
        else:
            task.outputs[name].touch()
    with zipfile.ZipFile(task.outputs["code"], "w") as archive:
        for name, path in sorted(task.inputs["code"].items()):
            # A bare ZipInfo has a fixed date, so the same code gives the same bytes.
            archive.writestr(zipfile.ZipInfo(name), Path(path).read_bytes())
    weights = read_json(task.inputs["weights"])
    chosen = {key: weights[key] for key in ("lm_weight", "penalty")}
    write_json(task.outputs["settings"], task.settings | chosen)
