"""The files through which the launcher and its processes talk."""

from dataclasses import dataclass
from pathlib import Path

SUMMARY = "summary.json"


@dataclass(frozen=True)
class RunFolder:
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
        """It is removed when the run ends."""
        return self.path / ".exchange"

    @property
    def lease(self) -> Path:
        """Locked for as long as the launcher wants the run. It holds the deadline, if any."""
        return self.exchange / "lease"

    def part(self, index: int) -> Path:
        return self.exchange / f"part-{index}.json"

    def own_stacks(self, index: int) -> Path:
        return self.exchange / f"stacks-{index}.txt"
