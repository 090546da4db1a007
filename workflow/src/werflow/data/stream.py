"""Normalising a stream of utterances. A speaker's mean needs them all, so frames wait on disk."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from werflow.data import features
from werflow.errors import WerflowError
from werflow.kaldi.ark import Entry, Matrix, read_ark, read_matrix, write_ark
from werflow.kaldi.programs import Kaldi


def spool(
    raw: Path, ids: Sequence[str], matrices: Iterable[Matrix], pipe: str | None, kaldi: Kaldi
) -> Path:
    """The archive of the raw frames, after the user's pipe if there is one."""
    write_ark(raw, zip(ids, matrices, strict=True))
    if pipe:
        kaldi.run_users_pipe(pipe, raw, raw := raw.with_suffix(".piped"))
    return raw


def normalised(
    raw: Path,
    ids: Sequence[str],
    groups: Mapping[str, str],
    cmvn: Mapping[str, str],
    settings: features.Settings,
) -> Iterator[tuple[str, Matrix]]:
    """`groups` says whose mean each utterance loses, and `cmvn` where Kaldi has stored one."""
    moments: dict[str, features.Moments] = {}
    made = read_ark(raw)
    for key in ids:
        got, matrix = next(made, ("", np.empty((0, 0), np.float32)))
        if got != key or not matrix.size or not np.isfinite(matrix).all():
            raise WerflowError(
                f"utterance {key!r} has no features, or not finite ones, after the pipe. Does "
                "it read statistics that lack its speaker?"
            )
        moments[groups[key]] = features.moments(matrix) + moments.get(groups[key], 0)
    for speaker, entry in cmvn.items():
        moments[speaker] = read_matrix(Entry.parse(entry)).astype(np.float64)
    for key, matrix in read_ark(raw):
        yield key, features.finish(matrix, moments[groups[key]], settings)
