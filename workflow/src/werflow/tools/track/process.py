"""Running a commit's command so that it cannot outlive the tracker or leak into the log."""

import os
import signal
import subprocess
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from werflow.common.errors import WerflowError
from werflow.common.files import MAX_LINE
from werflow.common.redact import environment_secrets, redact

GRACE = 20.0  # seconds between SIGTERM and SIGKILL, in which Snakemake can cancel cluster jobs
# Its input ends when the tracker does, even by SIGKILL. It holds the lock until the group is dead.
_WATCHDOG = 'trap "" INT TERM HUP; echo; read line; kill -KILL 0'


def run(
    arguments: list[str],
    tree: Path,
    environment: Mapping[str, str],
    log: Path,
    lock: int,
    timeout: float | None,
) -> list[str]:
    """Append the command's output to `log`, and return its lines that hold `%WER`."""
    wer_lines: list[str] = []
    with _process_group(lock) as group:
        child = subprocess.Popen(
            arguments,
            cwd=tree,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            process_group=group,
        )
        copier = threading.Thread(target=_copy, args=(child.stdout, log, wer_lines), daemon=True)
        copier.start()
        try:
            status = child.wait(timeout)
        except subprocess.TimeoutExpired:
            status = None
        finally:
            if child.poll() is None:
                os.killpg(group, signal.SIGTERM)
                with suppress(subprocess.TimeoutExpired):
                    child.wait(GRACE)
    child.wait()
    copier.join(GRACE)  # a daemon that left the group may hold the pipe open for ever
    if status is None:
        raise WerflowError(f"the command was stopped after {timeout:g} s")
    if status < 0:
        raise WerflowError(f"the command was killed by signal {-status}")
    if status:
        raise WerflowError(f"the command exited with status {status}")
    return wer_lines


@contextmanager
def _process_group(lock: int) -> Iterator[int]:
    with subprocess.Popen(
        ["sh", "-c", _WATCHDOG],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        pass_fds=[lock],
        process_group=0,
    ) as watchdog:
        assert watchdog.stdout
        watchdog.stdout.readline()  # its traps are set
        yield watchdog.pid


def _copy(output: IO[str], log: Path, wer_lines: list[str]) -> None:
    secrets = environment_secrets()
    with output, open(log, "a", encoding="utf-8", buffering=1) as stream:
        while line := redact(output.readline(MAX_LINE), secrets):
            stream.write(line)
            if "%WER" in line:
                wer_lines.append(line)
