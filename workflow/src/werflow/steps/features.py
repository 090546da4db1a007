"""A chunk's features, normalised and with deltas, from audio or from Kaldi's archives."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from werflow.data import features
from werflow.errors import WerflowError
from werflow.kaldi.ark import Entry, Matrix, read_ark, read_matrix, write_ark
from werflow.steps.task import Task


def _raw(task: Task) -> Iterable[Matrix]:
    utterances = task.inputs["utterances"]
    if task.settings["type"] == "kaldi":
        return (read_matrix(Entry.parse(source)) for _, _, source, _, _ in utterances)
    return features.from_audio((utterance[2:] for utterance in utterances), task.settings)


def _checked(archive: Path, ids: list[str]) -> Iterator[tuple[str, Matrix]]:
    made = read_ark(archive)
    for key in ids:
        got, matrix = next(made, (None, np.empty((0, 0), np.float32)))
        if got != key or not matrix.size or not np.isfinite(matrix).all():
            raise WerflowError(
                f"utterance {key!r} has no features, or not finite ones, after the stream's "
                "`pipe`. Does the pipe read statistics that lack its speaker?"
            )
        yield key, matrix


def run(task: Task) -> None:
    groups = {key: group for key, group, *_ in task.inputs["utterances"]}
    ids, raw = list(groups), task.scratch / "raw.ark"
    write_ark(raw, zip(ids, _raw(task), strict=True))
    if pipe := task.inputs["pipe"]:
        task.kaldi.run_users_pipe(pipe, raw, raw := task.scratch / "piped.ark")
    moments: dict[str, features.Moments] = {}
    for key, matrix in _checked(raw, ids):
        moments[groups[key]] = features.moments(matrix) + moments.get(groups[key], 0)
    for speaker, entry in (task.inputs["cmvn"] or {}).items():
        moments[speaker] = read_matrix(Entry.parse(entry)).astype(np.float64)
    finished = (
        (key, features.finish(matrix, moments[groups[key]], task.settings))
        for key, matrix in read_ark(raw)
    )
    write_ark(task.outputs["features"], finished)
