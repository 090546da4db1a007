"""A set's given alignments, sorted into a zip member for each chunk, so that each reads its own."""

import shutil
import zipfile
from collections import defaultdict

from werflow.kaldi.vectors import format_vector, read_vectors
from werflow.steps.task import Task


def run(task: Task) -> None:
    wanted = task.inputs["wanted"]
    chunk_of = {key: chunk for chunk, members in wanted["chunks"].items() for key in members}
    for file in wanted["files"]:
        found = defaultdict(list)
        for key, vector in read_vectors(file):
            if key in chunk_of and len(vector):
                found[chunk_of[key]].append(format_vector(key, vector))
        for chunk, entries in found.items():
            with open(task.scratch / chunk, "ab") as stream:
                stream.writelines(entries)
    with zipfile.ZipFile(task.outputs["alignments"], "w") as archive:
        for chunk in wanted["chunks"]:
            (task.scratch / chunk).touch()
            member = archive.open(zipfile.ZipInfo(chunk), "w", force_zip64=True)
            with member, open(task.scratch / chunk, "rb") as stream:
                shutil.copyfileobj(stream, member)
