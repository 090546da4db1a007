"""What training needs to know of all its chunks: normalisation, label counts, and what is where."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from werflow.common import tensors
from werflow.common.errors import Message, WerflowError
from werflow.common.screen import screen
from werflow.training.store import Index

COUNT_FLOOR = 0.5  # as `analyze-counts` adds, so that no prior is zero
SMALLEST_STD = 1e-6
FAULTS = {
    "frames": "have no alignment",
    "lfmmi": "have no alignment, or too few frames for their phones",
    "ctc": "have too few frames for their phones",
}


def unlabelled(name: str, indexes: Sequence[Index]) -> Message | None:
    """What is said of a set's utterances that have no labels. The job's log names them all."""
    lost = [k for x in indexes for k, has in zip(x.ids, x.labelled, strict=True) if not has]
    if not lost:
        return None
    print(f"Left out of {name!r}:", *lost)
    total, fault = sum(len(index.ids) for index in indexes), FAULTS[indexes[0].objective]
    return f"{len(lost)} of {total} utterances of {name!r}, such as {lost[0]!r}, {fault}"


def check_aligned(name: str, indexes: Sequence[Index], max_unaligned: float, warn: bool) -> None:
    """Refuse a set that has lost too many utterances, and with `warn` mention a smaller loss."""
    if not (message := unlabelled(name, indexes)):
        return
    labelled = [has for index in indexes for has in index.labelled]
    if labelled.count(False) > max_unaligned * len(labelled) or not any(labelled):
        raise WerflowError(f"{message}. Do text and audio match? If so, raise `max_unaligned`.")
    if warn:
        screen.say(f"Warning: {message}, and are left out of training.")


def _normalisation(name: str, moments: NDArray[np.float64]) -> tensors.Arrays:
    mean, square = moments[:, :-1] / moments[0, -1]
    std = np.sqrt(np.maximum(square - mean**2, 0))
    return {
        f"mean.{name}": mean.astype(np.float32),
        f"std.{name}": np.where(std > SMALLEST_STD, std, 1).astype(np.float32),
    }


def write_statistics(indexes: Sequence[str | Path], out: Path) -> None:
    """Write the input normalisation, the label counts and where each utterance is.

    Training must get the tables in the order of their `indexes`.
    """
    sums: dict[str, NDArray[np.float64]] = {}
    spans: list[NDArray[np.int64]] = []
    shapes = []
    for index in map(Index.load, indexes):
        shapes.append({"dims": index.dims, "sizes": index.sizes, "compact": index.compact})
        if shapes[-1] != shapes[0]:
            raise WerflowError(f"the training sets differ in shape: {shapes[0]}, {shapes[-1]}.")
        spans.append(index.training_spans(len(spans)))
        for stream, values in (index.moments | index.counts).items():
            sums[stream] = sums.get(stream, 0) + np.array(values, np.float64)
    arrays = {
        f"counts.{name}": sums[name] + COUNT_FLOOR for name in shapes[0]["sizes"] if name in sums
    }
    for name in shapes[0]["dims"]:
        arrays |= _normalisation(name, sums[name])
    tensors.save(out, {**arrays, "spans": np.concatenate(spans)}, shapes[0])
