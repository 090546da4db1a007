"""The files through which the launcher and its processes talk."""

from dataclasses import dataclass
from pathlib import Path

SUMMARY = "summary.json"


@dataclass(frozen=True)
class RunFolder:
    """The paths in one run's folder."""

    path: Path

    @property
    def summary(self) -> Path:
        return self.path / SUMMARY

    @property
    def log(self) -> Path:
        return self.path / "output.log"

    @property
    def stacks(self) -> Path:
        return self.path / "stacks.txt"

    @property
    def exchange(self) -> Path:
        """The folder that the processes share while they run. It is removed afterwards."""
        return self.path / ".exchange"

    @property
    def lease(self) -> Path:
        """A file that holds any deadline, and is locked while the launcher wants the run."""
        return self.exchange / "lease"

    def part(self, index: int) -> Path:
        return self.exchange / f"part-{index}.json"

    def stacks_of(self, index: int) -> Path:
        return self.exchange / f"stacks-{index}.txt"
