"""What a step is handed."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from werflow.kaldi.programs import Kaldi


@dataclass(frozen=True)
class Task:
    wildcards: dict[str, str]
    settings: dict[str, Any]
    notes: dict[str, Any]
    """For messages and checks only: a change here does not run the step again."""
    inputs: dict[str, Any]
    outputs: dict[str, Path]
    """Scratch names, which take the real ones once the step has succeeded."""
    destinations: dict[str, str]
    """Those real names."""
    threads: int
    scratch: Path
    log: IO[str]
    kaldi_folders: Sequence[str]

    @property
    def kaldi(self) -> Kaldi:
        return Kaldi(self.kaldi_folders, self.scratch, self.log, self.threads)
