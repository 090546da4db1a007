"""Supervision that belongs to an utterance, not to its frames: a numerator, or CTC's labels."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from werflow.common import tensors
from werflow.config.model import Objective
from werflow.kaldi.chain import ARC, frames_of, from_zero

BLANK = 0
"""CTC's label for no phone."""

Target = NDArray[Any]
"""An utterance's numerator, or its CTC labels."""
Shares = tuple[float, float]
"""Where a part of an utterance starts and ends, from 0 to 1, which holds at any speed."""
TYPES: dict[Objective, np.dtype[Any]] = {"lfmmi": ARC, "ctc": np.dtype("<i4")}


def part_of(target: Target, first: int, frames: int) -> Target:
    """The target of a run of output frames. CTC's labels have no times, and are never cut."""
    return frames_of(target, first, frames) if target.dtype == ARC else target


def split(raw: NDArray[np.uint8], sizes: NDArray[np.int64], objective: Objective) -> list[Target]:
    """Targets that lie one after another, by their sizes in bytes. Each starts at frame 0."""
    targets = [part.view(TYPES[objective]) for part in np.split(raw, np.cumsum(sizes))[:-1]]
    return list(map(from_zero, targets)) if objective == "lfmmi" else targets


@dataclass(frozen=True)
class Targets:
    """A chunk's targets. An utterance that has none is left out of training."""

    objective: Objective
    classes: int
    subsampling: int
    by_utterance: dict[str, Target]
    parts: dict[str, list[Shares]] = field(default_factory=dict)
    """For an utterance that does not fit its transcript throughout, the parts to train on."""

    def _outputs(self, frames: int) -> int:
        return math.ceil(frames / self.subsampling)

    def counts(self, target: Target, frames: int) -> NDArray[np.int64] | None:
        """How many output frames have each CTC label, the rest being blanks. None under LF-MMI.

        >>> Targets("ctc", 4, 3, {}).counts(np.array([2, 1, 2]), frames=29).tolist()
        [7, 1, 2, 0]
        """
        if self.objective != "ctc":
            return None
        counts = np.bincount(target, minlength=self.classes)
        counts[BLANK] = self._outputs(frames) - len(target)
        return counts

    def fitting(self, key: str, frames: int) -> Target | None:
        """An utterance's target, if it can be said in so many feature frames."""
        if (target := self.by_utterance.get(key)) is None:
            return None
        outputs = self._outputs(frames)
        if self.objective == "ctc":  # a blank must part a label from its repeat
            return target if len(target) + (np.diff(target) == 0).sum() <= outputs else None
        return target if len(target) and target["frame"][-1] + 1 == outputs else None

    def save(self, path: Path) -> None:
        parts = [
            target.astype(TYPES[self.objective]).tobytes() for target in self.by_utterance.values()
        ]
        arrays: tensors.Arrays = {
            "targets": np.frombuffer(b"".join(parts), np.uint8),
            "sizes": np.array([len(part) for part in parts], np.int64),
        }
        about = {key: getattr(self, key) for key in ("objective", "classes", "subsampling")}
        tensors.save(path, arrays, about | {"ids": list(self.by_utterance), "parts": self.parts})

    @classmethod
    def load(cls, path: str | Path) -> Self:
        arrays, header = tensors.load(path)
        targets = split(arrays["targets"], arrays["sizes"], header["objective"])
        by_key = dict(zip(header["ids"], targets, strict=True))
        parts = header.get("parts", {})
        return cls(header["objective"], header["classes"], header["subsampling"], by_key, parts)
