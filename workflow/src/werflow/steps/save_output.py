"""An output for a whole set, as an ark and an scp in order of utterance."""

from werflow.kaldi.ark import Entry, read_matrix, scan, write_ark
from werflow.steps.task import Task


def run(task: Task) -> None:
    entries = {key: Entry(part, at) for part in task.inputs["scores"] for key, at, _ in scan(part)}
    offsets = write_ark(
        task.outputs["ark"], ((k, read_matrix(entries[k])) for k in sorted(entries))
    )
    lines = (f"{key} {task.destinations['ark']}:{offset}\n" for key, offset in offsets.items())
    task.outputs["scp"].write_text("".join(lines), encoding="utf-8")
