"""What is remembered between runs of the tracker."""

from typing import Literal

from pydantic import BaseModel


class ErrorRate(BaseModel):
    """One `%WER` line of a commit."""

    name: str
    wer: float
    errors: int | None = None
    words: int | None = None
    interval: tuple[float, float] | None = None
    alignment: str | None = None


class Change(BaseModel):
    """One score against the baseline's, in WER points."""

    name: str
    delta: float
    regression: bool
    interval: tuple[float, float] | None = None
    margin: float | None = None

    def __str__(self) -> str:
        if self.interval:
            return f"{self.delta:+.2f} [{self.interval[0]:+.2f}, {self.interval[1]:+.2f}]"
        return f"{self.delta:+.2f} (margin {self.margin:g})"


class CommitRecord(BaseModel):
    """A line of history.jsonl. Paths start at the working folder."""

    format: Literal[1] = 1
    commit: str
    subject: str
    committed: str
    status: Literal["ok", "regression", "failed"] = "ok"
    error: str | None = None
    results: list[ErrorRate] = []
    baseline: str | None = None
    skipped: int = 0
    changes: list[Change] = []
    bisected: bool = False
    force_pushed_from: str | None = None
    restored: str | None = None
    command: str | None = None
    finished: str = ""
    seconds: float = 0.0
    energy_joules: float | None = None
    charts: list[str] = []
    log: str = ""
    provenance: dict[str, object] | None = None

    def summary(self) -> str:
        """One line, with the worst news first."""
        if self.status == "failed":
            return f"failed: {self.error}"
        changes = {change.name: change for change in self.changes}
        worse = {change.name for change in self.changes if change.regression}
        text = "; ".join(
            f"{score.name} {score.wer:.2f}% {changes.get(score.name, '')}".rstrip()
            for score in sorted(self.results, key=lambda score: score.name not in worse)
        )
        return f"regression since {self.baseline:.8}: {text}" if worse else text


class Running(BaseModel):
    """The commit in progress, for the tracker that comes after a kill."""

    commit: str
    command: str | None
    share: bool
    checkpoint: str | None = None
    checkpoint_sha256: str | None = None


class ForcePush(BaseModel):
    time: str
    old: str
    new: str


class TrackerState(BaseModel):
    format: Literal[1] = 1
    repo: str = ""
    branch: str = ""
    head: str | None = None
    running: Running | None = None
    restored: list[str] = []
    force_pushes: list[ForcePush] = []
    unreported: list[str] = []  # commits whose verdict no exit status has told yet
    unposted: list[str] = []  # commits whose verdict GitHub has not taken yet
