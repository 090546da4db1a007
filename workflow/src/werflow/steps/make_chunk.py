"""A chunk's feature streams and labels, side by side in one table."""

import zipfile
from typing import Any

from werflow.data.store import Index
from werflow.kaldi.ark import read_ark
from werflow.kaldi.transitions import read_transitions
from werflow.kaldi.vectors import Vector, parse_vectors, read_vectors
from werflow.steps.task import Task


def _labels(source: dict[str, Any], unit: str) -> tuple[dict[str, Vector], int]:
    """Each aligned utterance's labels, and how many classes the HMM has."""
    path, transitions = source["alignments"], read_transitions(source["model"])
    if source["member"]:
        with zipfile.ZipFile(path) as archive:
            alignments = parse_vectors(archive.read(source["member"]), path)
    else:
        alignments = read_vectors(path)
    return {key: transitions.labels(unit)[ids] for key, ids in alignments}, transitions.size(unit)


def run(task: Task) -> None:
    streams, units = task.inputs["features"], task.settings["units"]
    labels = {name: _labels(source, units[name]) for name, source in task.inputs["labels"].items()}
    index = Index(sizes={name: size for name, (_, size) in labels.items()})
    with open(task.outputs["frames"], "wb") as table:
        for entries in zip(*map(read_ark, streams.values()), strict=True):
            key = entries[0][0]
            features = {name: matrix for name, (_, matrix) in zip(streams, entries, strict=True)}
            own = {name: found[key] for name, (found, _) in labels.items() if key in found}
            table.write(
                index.add(key, features, own if len(own) == len(labels) else None).tobytes()
            )
    index.save(task.outputs["index"])
