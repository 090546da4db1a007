"""What lasts as long as a run: the lock, the warm worker and the line to the nodes."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from werflow.common import locks
from werflow.common.errors import WerflowError
from werflow.engine import layout, nodes
from werflow.engine.digests import stamp
from werflow.engine.layout import PACKAGES, SOURCE

SOCKET_VARIABLE = "WERFLOW_WORKER"
COLD_VARIABLE = "WERFLOW_COLD"
LOCK_PATIENCE = 3.0  # seconds for a killed run's worker to notice and let go
TUNING = {
    "OPENBLAS_NUM_THREADS": "1",
    # By default a waiting thread spins for milliseconds: ten times slower on a busy machine.
    "GOMP_SPINCOUNT": "10000",
    # Tensors then reuse freed memory, where each would fault in fresh pages.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**28),
}


def code_stamps() -> dict[Path, str]:
    return {path: stamp(path.stat()) for name in PACKAGES for path in (SOURCE / name).rglob("*.py")}


def cold_command(deployed: bool, python_path: str) -> list[str]:
    """The command that runs a job from the snapshot, in the worker's environment but alone."""
    settings = {name: os.environ.get(name, value) for name, value in TUNING.items()}
    settings["PYTHONPATH"] = os.pathsep.join(filter(None, [layout.SNAPSHOT, python_path]))
    python = "python" if deployed else sys.executable
    return ["env", *map("=".join, settings.items()), python, "-P", "-m", "werflow.engine.cold"]


def take_lock() -> int:
    """A descriptor that keeps other runs out of this folder until it is closed."""
    Path(layout.WORK).mkdir(parents=True, exist_ok=True)
    try:
        return locks.acquire(layout.LOCK, LOCK_PATIENCE)
    except BlockingIOError:
        raise WerflowError(
            "Another run is working in this folder. Wait for it, or stop it: a stopped run resumes."
        ) from None


class Session:
    """A run's lock and helper processes, which the kernel ends with Snakemake's process."""

    def __init__(self) -> None:
        os.environ.pop(SOCKET_VARIABLE, None)  # inside another run's job, this is that run's
        self._lock = take_lock()
        self._helpers: list[subprocess.Popen[bytes]] = []
        self._dispatch: nodes.Dispatch | None = None
        self.follows_a_killed_run = nodes.dismiss_earlier_jobs()
        for folder in (layout.SNAPSHOT, layout.SCRATCH, layout.RUNNING):
            shutil.rmtree(folder, ignore_errors=True)
        Path(layout.RUNNING).mkdir(exist_ok=True)

    def spawn(self, module: str, *arguments: str, keep: Iterable[int] = ()) -> None:
        """Start a module of ours that ends when its standard input does."""
        helper = subprocess.Popen(
            [sys.executable, "-P", "-m", module, *arguments],
            stdin=subprocess.PIPE,
            env={**TUNING, **os.environ, "PYTHONPATH": layout.python_path()},
            pass_fds=[self._lock, *keep],
            start_new_session=True,
        )
        self._helpers.append(helper)

    def start_worker(self, modules: Iterable[str]) -> None:
        """Start the warm worker. Jobs can connect at once, and wait while it imports `modules`."""
        if os.environ.get(COLD_VARIABLE):
            return
        address = os.path.join(tempfile.mkdtemp(prefix="werflow-"), "worker")
        with socket.socket(socket.AF_UNIX) as listener:
            try:
                listener.bind(address)
            except OSError:  # the path is too long for a socket, so jobs will start cold
                os.rmdir(os.path.dirname(address))
                return
            listener.listen(1024)
            self.spawn(
                "werflow.engine.worker", str(listener.fileno()), *modules, keep=[listener.fileno()]
            )
        os.environ[SOCKET_VARIABLE] = address

    def start_monitor(self) -> None:
        self.spawn("werflow.monitor", layout.MONITOR, "--running", layout.RUNNING)

    def snapshot_code(self, planned: dict[Path, str]) -> None:
        """Copy werflow's code, so that jobs that start cold hours later run what was planned."""
        left_out = shutil.ignore_patterns("bundle")
        for name in PACKAGES:
            shutil.copytree(SOURCE / name, Path(layout.SNAPSHOT, name), ignore=left_out)
        for folder, _, _ in os.walk(layout.SNAPSHOT):  # an installed package may be read-only
            os.chmod(folder, os.stat(layout.WORK).st_mode)
        if code_stamps() != planned:  # making a conda environment leaves minutes for that
            raise WerflowError("werflow's code changed while the run was starting. Run again.")

    def open_to_nodes(self, image: str | None) -> None:
        self._dispatch = nodes.Dispatch(image=image, python_path=os.environ.get("PYTHONPATH", ""))

    def close(self) -> None:
        if self._dispatch:
            self._dispatch.close()
        shutil.rmtree(layout.SNAPSHOT, ignore_errors=True)
        for helper in self._helpers:
            helper.communicate()
        if address := os.environ.pop(SOCKET_VARIABLE, None):  # a killed worker leaves its folder
            shutil.rmtree(os.path.dirname(address), ignore_errors=True)
        os.close(self._lock)
