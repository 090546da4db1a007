"""The file that tells a step all that it needs, so that it never reads the config or the corpus."""

import json
from collections.abc import Sequence

from werflow.files import write_text
from werflow.plan import layout
from werflow.plan.jobs import Given, Job, leaves, unfold


def needs_kaldi(job: Job) -> bool:
    return job.rule.kaldi or bool(job.notes.get("kaldi"))


def write_task(job: Job, declared: Sequence[str], kaldi: Sequence[str]) -> None:
    given = [leaf for leaf in leaves(job.inputs) if isinstance(leaf, Given)]
    task = {
        "rule": job.rule.name,
        "label": job.label,
        "key": job.key,
        "wildcards": job.wildcards,
        "settings": job.settings,
        "notes": job.notes,
        "inputs": unfold(job.inputs, "value"),
        "declared": declared,
        "outputs": job.outputs,
        "stamps": {path: stamp for leaf in given for path, stamp in leaf.stamps().items()},
        "kaldi": kaldi,
    }
    write_text(layout.task_file(job.log), json.dumps(task))
