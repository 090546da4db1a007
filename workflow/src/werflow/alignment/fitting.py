"""The parts of a doubtful alignment that fit their audio well enough to train on."""

from collections.abc import Iterator
from pathlib import Path

from werflow.alignment.quality import STRIDE, score_frames
from werflow.alignment.verification import SUSPECT, frame_evidence, weakest
from werflow.hmm.targets import Shares
from werflow.kaldi.ark import Matrix
from werflow.lang.phones import Phones
from werflow_runtime.extractors import FRAME_SHIFT

SHORTEST = 100 // STRIDE  # scored frames of a part: a second


def _fitting_runs(evidence: Matrix, run: range) -> Iterator[range]:
    """What is left of a run of frames without its suspect stretches.

    >>> import numpy as np
    >>> list(_fitting_runs(np.repeat([5, -20, 5, -20, 5], [50, 30, 200, 30, 10]), range(320)))
    [range(0, 50), range(80, 280)]
    """
    lowest, start, stop = weakest(evidence[run.start : run.stop])
    if lowest < SUSPECT:
        yield from _fitting_runs(evidence, run[:start])
        yield from _fitting_runs(evidence, run[stop:])
    elif len(run) >= SHORTEST and evidence[run.start : run.stop].sum() > 0:
        yield run


def fitting_parts(
    model: Path, phones: Phones, features: Path, alignments: Path
) -> dict[str, list[Shares]]:
    """For each utterance in `alignments`, the parts where the GMM bears its transcript out."""
    parts = {}
    for key, scores in score_frames(model, phones, features, alignments, FRAME_SHIFT).items():
        evidence = frame_evidence(scores)
        runs = _fitting_runs(evidence, range(length := len(evidence)))
        parts[key] = [(run.start / length, run.stop / length) for run in runs]
    return parts
