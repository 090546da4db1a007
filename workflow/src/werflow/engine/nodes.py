"""How a run and its jobs on a cluster's nodes reach each other, through the shared folder.

A lock does not reach across machines. Instead the run writes a lease, and a job lives only while
the lease names the run that submitted it.
"""

import atexit
import json
import os
import secrets
import shutil
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from werflow.common.files import read_json
from werflow.engine.layout import NODES

FORMAT = 1
RUN_VARIABLE = "WERFLOW_RUN"
FOLDER = Path(NODES)
LEASE, PRESENT, SAID = FOLDER / "lease.json", FOLDER / "present", FOLDER / "said"
POLL = 1.0  # seconds
PATIENCE = 10.0  # seconds for a job to notice that its run is over, and go
OVER = "The run that submitted this job is over, so the job ends. A new run resumes its work."


def _post(lease: dict[str, str | None]) -> None:
    # In place: other machines may go on seeing a file that was replaced.
    LEASE.write_text(json.dumps({"format": FORMAT, **lease}))


def lease() -> dict[str, str | None] | None:
    """The lease's terms: empty if there is none, and None if it cannot be read just now."""
    try:
        return read_json(LEASE)
    except FileNotFoundError:
        return {}
    except (OSError, ValueError):
        return None


def dismiss_earlier_jobs() -> bool:
    """End the jobs that outlived a run, and say whether that run was killed outright."""
    if not LEASE.exists():
        return False
    if killed := "run" in (lease() or {}):
        _post({})
    deadline = min(LEASE.stat().st_mtime, time.time()) + PATIENCE
    while any(PRESENT.glob("*")) and time.time() < deadline:
        time.sleep(0.1)
    shutil.rmtree(FOLDER, ignore_errors=True)
    return killed


class Dispatch:
    """The run's side: it posts the lease, and shows what the jobs say."""

    def __init__(self, **terms: str | None) -> None:
        for folder in (PRESENT, SAID):
            folder.mkdir(parents=True, exist_ok=True)
        os.environ[RUN_VARIABLE] = secrets.token_hex(8)
        _post({"run": os.environ[RUN_VARIABLE], **terms})
        self._shown: dict[str, int] = {}
        self._notices: set[str] = set()
        self._over = threading.Event()
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    def _show(self, path: Path) -> None:
        with open(path, "rb") as stream:
            start = stream.seek(self._shown.get(path.stem, 0))
            text = stream.read()
        lines = text if path.suffix else text[: text.rfind(b"\n") + 1]
        self._shown[path.stem] = start + len(lines)
        for line in lines.decode(errors="replace").splitlines():
            if line not in self._notices:
                print(line, file=sys.stderr, flush=True)
            if line.startswith("monitor: "):  # every job has a monitor of its own
                self._notices.add(line)
        if path.suffix:
            path.unlink()

    def _follow(self) -> None:
        over = False
        while not over:
            over = self._over.wait(POLL)
            for path in sorted(SAID.glob("*")):
                with suppress(OSError):
                    self._show(path)

    def close(self) -> None:
        self._over.set()
        self._thread.join()
        _post({})


def join_the_run() -> dict[str, str | None]:
    """On a node: return the lease, and see to it that this process ends when the lease does."""
    presence = PRESENT / secrets.token_hex(8)
    atexit.register(presence.unlink, missing_ok=True)
    with suppress(FileNotFoundError):  # before looking, so that a new run cannot miss us
        presence.touch()
    terms = lease() or {}
    if terms.get("run") != os.environ.get(RUN_VARIABLE, ""):
        sys.exit(OVER)

    def end_with_the_run() -> None:
        while lease() in (terms, None):
            time.sleep(POLL)
        print(OVER, file=sys.stderr, flush=True)
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                child.kill()
        presence.unlink(missing_ok=True)
        os._exit(1)

    threading.Thread(target=end_with_the_run, daemon=True).start()
    return terms


@contextmanager
def speaking_to_the_run() -> Iterator[None]:
    """Send standard error to the terminal from which the run was started."""
    path = SAID / f"{time.time_ns()}-{secrets.token_hex(4)}"
    with open(path, "ab") as stream:
        os.dup2(stream.fileno(), 2)
    try:
        yield
    finally:
        with suppress(OSError):
            os.fsync(2)
            path.rename(path.with_suffix(".ended"))
