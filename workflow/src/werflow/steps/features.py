"""A chunk's features, normalised and with deltas, from audio or from Kaldi's archives."""

from collections.abc import Iterable

from werflow.data import features
from werflow.data.stream import normalised, spool
from werflow.kaldi.ark import Entry, Matrix, read_matrix, write_ark
from werflow.steps.task import Task


def _raw(task: Task) -> Iterable[Matrix]:
    utterances = task.inputs["utterances"]
    if task.settings["type"] == "kaldi":
        return (read_matrix(Entry.parse(source)) for _, _, source, _, _ in utterances)
    return features.from_audio((utterance[2:] for utterance in utterances), task.settings)


def run(task: Task) -> None:
    groups = {key: group for key, group, *_ in task.inputs["utterances"]}
    ids, cmvn = list(groups), task.inputs["cmvn"] or {}
    raw = spool(task.scratch / "raw.ark", ids, _raw(task), task.inputs["pipe"], task.kaldi)
    write_ark(task.outputs["features"], normalised(raw, ids, groups, cmvn, task.settings))
