"""The tracker's working folder: its layout, its lock, its history and its state."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from werflow.common import locks
from werflow.common.errors import WerflowError
from werflow.common.files import write_text
from werflow.tools.track.records import CommitRecord, TrackerState

LOCK_PATIENCE = 2.0  # seconds; a killed tracker's command takes a moment to die

Model = TypeVar("Model", bound=BaseModel)


class Workdir:
    """The tracker's working folder, with its history and state loaded."""

    def __init__(self, root: Path, lock: int) -> None:
        self.root, self.lock = root, lock
        self.private = root / ".track"
        self.shared_results = self.private / "results"
        self.records: dict[str, CommitRecord] = {}
        self.state = TrackerState()
        self._history, self._state = root / "history.jsonl", self.private / "state.json"
        if self._history.exists():
            for number, line in enumerate(self._history.read_bytes().splitlines(), 1):
                if line.strip():
                    record = _parse(CommitRecord, line, f"{self._history}:{number}", "line")
                    self.records[record.commit] = record
        if self._state.exists():
            self.state = _parse(TrackerState, self._state.read_bytes(), str(self._state), "file")

    def tree(self, commit: str) -> Path:
        return self.private / "trees" / commit[:12]

    def outputs(self, commit: str) -> Path:
        return self.root / "commits" / commit[:12]

    def relative(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def save(self) -> None:
        if self.records or self._history.exists():
            lines = (record.model_dump_json() + "\n" for record in self.records.values())
            write_text(self._history, "".join(lines))
        write_text(self._state, self.state.model_dump_json(indent=1) + "\n")


def _parse(model: type[Model], text: bytes, place: str, unit: str) -> Model:
    try:
        return model.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        fault = " ".join([*map(str, first["loc"]), first["msg"]])
        raise WerflowError(
            f"{place}: damaged, or from a newer werflow ({fault}). Mend or delete this {unit}."
        ) from None


@contextmanager
def opened(root: Path) -> Iterator[Workdir]:
    """The folder, under a lock that the kernel releases however its holder ends."""
    root = root.resolve()
    (root / ".track").mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            lock = stack.enter_context(locks.holding(root / ".track/lock", LOCK_PATIENCE))
        except BlockingIOError:
            raise WerflowError(f"{root}: another tracker is at work here. Let it finish.") from None
        yield Workdir(root, lock)
