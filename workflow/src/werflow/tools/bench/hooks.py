"""Set-up and tear-down commands. The second runs however the launcher ends, even by SIGKILL."""

import signal
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from werflow.common.errors import WerflowError
from werflow.common.signals import handling

ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# A line on its input says that set-up has ended, and the input's end that the launcher is done.
# Set-up shares its process group, so what that left in the background ends after tear-down.
_KEEPER = """
trap "" INT TERM HUP PIPE; echo
read line || kill -TERM 0
read line
(trap - INT TERM HUP PIPE; exec sh -c "$1") </dev/null >&2; echo $?
kill -KILL 0
"""


@contextmanager
def between(
    setup: str | None,
    teardown: str | None,
    environment: Mapping[str, str],
    log: Path,
    failures: list[str],
) -> Iterator[None]:
    """Run the block between the set-up and tear-down commands.

    A failed tear-down is added to `failures`, so that it hides no earlier one.
    """
    with open(log, "ab") as output:
        keeper = subprocess.Popen(
            ["sh", "-c", _KEEPER, "sh", teardown or ":"],
            bufsize=0,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=output,
            process_group=0,
        )
        assert keeper.stdin
        assert keeper.stdout
        started = None
        try:
            keeper.stdout.readline()  # its traps are set
            started = subprocess.Popen(
                ["sh", "-c", setup or ":"],
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                process_group=keeper.pid,
            )
            status = started.wait()
            with suppress(BrokenPipeError):
                keeper.stdin.write(b"\n")
            if status:
                raise WerflowError(f"--setup exited with status {status}.")
            yield
        finally:
            with handling(ENDINGS, signal.SIG_IGN):
                reply = keeper.communicate()[0].decode().strip()
                if started:
                    started.wait()
            if reply != "0":
                failures.append(
                    f"--teardown exited with status {reply or 'unknown'}. What --setup brought up "
                    "may still be there."
                )
