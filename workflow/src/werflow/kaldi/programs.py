"""Running Kaldi's programs, with no shell in between."""

import os
import shlex
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from subprocess import PIPE
from typing import IO, TypeVar

from werflow.common.errors import WerflowError

Command = Sequence[object]
ALIGNERS = ("gmm-align", "align-", "lattice-align-words")
ALIGNMENT_READERS = (
    "ali-to-",
    "gmm-acc-stats-ali",
    "weight-silence-post",
    "gmm-post-to-gpost",
    "gmm-est-fmllr",
)
Item = TypeVar("Item")
Result = TypeVar("Result")


def _complaint(log: str) -> str:
    """The program's own account of its failure, without the stack trace."""
    lines = [line for line in log.split("[ Stack-Trace: ]")[0].splitlines() if line.strip()]
    marks = ("ERROR", "FATAL", "ASSERTION_FAILED")
    first = next((n for n, line in enumerate(lines) if line.startswith(marks)), len(lines))
    return "\n".join(f"    {line[:400]}" for line in lines[first : first + 4] or lines[-4:])


@dataclass(frozen=True)
class Kaldi:
    """A runner of Kaldi's programs, with a scratch folder and a log for their stderr."""

    folders: Sequence[str]
    scratch: Path
    log: IO[str] | None = None
    threads: int = 1

    def environment(self) -> dict[str, str]:
        # Work is spread over processes; BLAS threads would only change the last bits.
        path = os.pathsep.join([*self.folders, os.environ.get("PATH", "")])
        single = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
        return {**os.environ, **single, "PATH": path, "LC_ALL": "C"}

    def run(
        self,
        *pipeline: Command,
        stdin: Path | Iterable[bytes] = (),
        stdout: Path | None = None,
        may_find_none: bool = False,
    ) -> str:
        """Run a pipeline of programs, and return the last one's stdout unless it goes to a file.

        Pieces of `stdin` are drawn as the first program reads. The last must then print little.
        With `may_find_none`, it is no failure if no utterance comes through.
        """
        commands = [[str(word) for word in command] for command in pipeline]
        environment = self.environment()
        for program, *_ in commands:
            if not shutil.which(program, path=environment["PATH"]):
                raise WerflowError(f"{program} is not among Kaldi's programs in {self.folders[0]}.")
        with ExitStack() as stack:
            logs = [stack.enter_context(tempfile.TemporaryFile(dir=self.scratch)) for _ in commands]
            source: IO[bytes] | None = None
            if isinstance(stdin, Path):
                source, stdin = stack.enter_context(open(stdin, "rb")), ()
            sink = stack.enter_context(open(stdout, "wb")) if stdout else PIPE
            processes = []
            for command, log in zip(commands, logs, strict=True):
                target = sink if command is commands[-1] else PIPE
                process = subprocess.Popen(
                    command, stdin=source or PIPE, stdout=target, stderr=log, env=environment
                )
                if source:
                    source.close()
                processes.append(stack.enter_context(process))
                source = process.stdout
            if first := processes[0].stdin:
                with suppress(BrokenPipeError), first:  # its status says why it stopped reading
                    first.writelines(stdin)
            printed = source.read() if source else b""
            self.judge(commands, [process.wait() for process in processes], logs, may_find_none)
        return printed.decode(errors="replace")

    def judge(
        self,
        commands: list[list[str]],
        statuses: list[int],
        logs: Sequence[IO[bytes]],
        may_find_none: bool = False,
    ) -> None:
        """Raise the failure of a pipeline that has ended, if there was one."""
        failures = []
        for command, status, log in zip(commands, statuses, logs, strict=True):
            log.seek(0)
            stderr = log.read().decode(errors="replace")
            if self.log:
                self.log.write(f"$ {shlex.join(command)}\n{stderr}")
            # Status 1 with no complaint says that few utterances came through, which callers count.
            excused = may_find_none or command[0].startswith((*ALIGNERS, *ALIGNMENT_READERS))
            if status and not (status == 1 and excused and "ERROR" not in stderr):
                failures.append((status == -signal.SIGPIPE, command[0], status, stderr))
        if failures:
            # A program that lost its reader is a victim, not the cause.
            _, program, status, stderr = min(failures, key=lambda failure: failure[0])
            how = f"status {status}" if status > 0 else signal.Signals(-status).name
            raise WerflowError(f"{program} ended with {how}:\n{_complaint(stderr)}")

    def run_users_pipe(self, pipe: str, stdin: Path, stdout: Path) -> None:
        """Run a shell pipeline that the user wrote in the config, with Kaldi on the path."""
        command = ["bash", "-o", "pipefail", "-c", pipe.strip().removesuffix("|")]
        self.run(command, stdin=stdin, stdout=stdout)

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Apply `function` to the items on `threads` threads, keeping their order."""
        with ThreadPoolExecutor(self.threads) as pool:
            return list(pool.map(function, items))

    def folder(self) -> Path:
        """A new folder in the scratch one, whose path is relative if that one's is."""
        return self.scratch / Path(tempfile.mkdtemp(dir=self.scratch)).name

    @contextmanager
    def apart(self) -> Iterator["Kaldi"]:
        """The same programs, with a scratch folder that is removed after the block."""
        folder = self.folder()
        try:
            yield replace(self, scratch=folder)
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def plain(self, path: str | Path) -> Path:
        """A link to a file, under a name that Kaldi cannot take for a pipe, option or offset."""
        link = self.folder() / "file"
        link.symlink_to(Path(path).absolute())
        return link
