"""Running a command under the monitor, as if nothing stood in between."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any, Self

from werflow.monitor.sampler import Monitor

# Slurm warns a job of its time limit with the user signals.
FORWARDED = ("SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2")


def run_monitored(
    command: Sequence[str],
    folder: Path,
    step: str | None = None,
    interval: float = 1.0,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    output: IO[Any] | None = None,
) -> int:
    """Run `command` while sampling into `folder`, and return its status as a shell would.

    That is 128 + N after signal N, 127 if it was not found and 126 if it could not be started.
    Samples carry `step`, or else the program's name. `output` takes both of its output streams.
    """
    steps = [step or Path(command[0]).name]
    with Monitor(folder, lambda: steps, interval), _SignalRelay() as relay:
        try:
            # Inherited descriptors stay open for arguments such as <(zcat feats.gz).
            child = subprocess.Popen(
                command, cwd=cwd, env=env, stdout=output, stderr=output, close_fds=False
            )
        except OSError as error:
            name = error.filename or command[0]
            print(f"{name}: cannot be run ({error.strerror}).", file=output or sys.stderr)
            return 127 if isinstance(error, FileNotFoundError) else 126
        relay.deliver_to(child)
        status = child.wait()
    return 128 - status if status < 0 else status


class _SignalRelay:
    """Passes our signals to the command, holding those that arrive while it starts."""

    def __enter__(self) -> Self:
        self._child: subprocess.Popen[bytes] | None = None
        self._held: list[int] = []
        may_handle = threading.current_thread() is threading.main_thread()
        numbers = [signal.Signals[name] for name in FORWARDED if may_handle]
        # The command inherits what is ignored, as under nohup, only if we leave it so.
        heeded = [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]
        self._before = {number: signal.signal(number, self._relay) for number in heeded}
        return self

    def __exit__(self, *exception: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)

    def deliver_to(self, child: subprocess.Popen[bytes]) -> None:
        self._child = child
        for number in self._held:
            child.send_signal(number)

    def _relay(self, number: int, _frame: object) -> None:
        if self._child is None:
            self._held.append(number)
        # A terminal sends these to the command too, and a second Ctrl-C would abort its clean-up.
        elif number not in (signal.SIGINT, signal.SIGQUIT) or not _in_foreground():
            self._child.send_signal(number)


def _in_foreground() -> bool:
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
