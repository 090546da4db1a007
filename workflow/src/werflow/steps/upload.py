"""Every result to Cloud Storage, and then the manifest."""

import shutil
from pathlib import Path

from werflow.plan.layout import RESULTS
from werflow.screen import screen
from werflow.steps.task import Task
from werflow.storage import upload


def run(task: Task) -> None:
    url, files = task.settings["url"], [Path(path) for path in task.inputs["files"]]
    # The manifest's name here is its name in the bucket, which an output's scratch name is not.
    manifest = task.scratch / Path(task.destinations["manifest"]).name
    sent = upload(Path(RESULTS), files, url, manifest)
    shutil.copyfile(manifest, task.outputs["manifest"])
    screen.say(f"{url}: {len(sent)} sent, {len(files) - len(sent)} already there.")
