"""The file that tells a step all that it needs, so that it never reads the config or the corpus."""

import json
from collections.abc import Sequence

from werflow.files import write_text
from werflow.plan import layout
from werflow.plan.jobs import Given, Job, leaves, unfold


def needs_kaldi(job: Job) -> bool:
    return job.rule.kaldi or bool(job.notes.get("kaldi"))


def write_task(job: Job, kaldi: Sequence[str], spent: Sequence[str], **more: object) -> None:
    """`spent` are files to delete once the job is done."""
    given = [leaf for leaf in leaves(job.inputs) if isinstance(leaf, Given)]
    task = {
        "rule": job.rule.name,
        "label": job.label,
        "key": job.key,
        "wildcards": job.wildcards,
        "settings": job.settings,
        "notes": job.notes,
        "inputs": unfold(job.inputs, "value"),
        "outputs": job.outputs,
        "stamps": {path: stamp for leaf in given for path, stamp in leaf.stamps().items()},
        "kaldi": kaldi,
        "spent": spent,
        **more,
    }
    write_text(layout.task_file(job.log), json.dumps(task))


def summary(job: Job) -> dict[str, object]:
    """What a chain's last job is told of an earlier one, to see whether that is done."""
    return {"log": job.log, "label": job.label, "key": job.key, "outputs": job.outputs}
