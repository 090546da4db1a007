"""Pipelines from matrices to lattices: run for each batch, or kept running with their graphs."""

import os
import select
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from queue import LifoQueue
from subprocess import PIPE
from typing import IO

import numpy as np

from werflow.common.errors import WerflowError
from werflow.kaldi.ark import Matrix, streamed
from werflow.kaldi.programs import Command, Kaldi

OUTPUT = "ark,f:-"
"""The write specifier for a resident pipeline's programs: stdout, flushed at once."""
_KEY = "end-of-this-batch"
_LOST = f"Empty lattice for utterance {_KEY}".encode()

Decoder = Callable[[Iterable[tuple[str, Matrix]], Path], object]
"""Writes the matrices' lattices to a file."""


def transient(kaldi: Kaldi, commands: Sequence[Command]) -> Decoder:
    """A decoder that starts the pipeline anew for each batch."""
    return lambda matrices, target: kaldi.run(*commands, stdin=streamed(matrices), stdout=target)


class Resident:
    """A decoder whose pipeline stays running between batches, with its graph loaded.

    A batch is followed by one frame under a sentinel key, whose lattice shows that the batch is
    done. That lattice is always the same, so its size is measured once.
    """

    def __init__(self, kaldi: Kaldi, commands: Sequence[Command], columns: int) -> None:
        self._kaldi, self._commands = kaldi, [list(map(str, command)) for command in commands]
        self._frame = (_KEY, np.zeros((1, columns), np.float32))
        self._processes: list[subprocess.Popen[bytes]] = []
        self._logs: list[IO[bytes]] = []
        self._stack, self._size = ExitStack(), 0

    def start(self) -> None:
        """Start the pipeline unless it is running, and return once its graph is loaded."""
        if self._processes and all(process.poll() is None for process in self._processes):
            return
        self.close()
        source: IO[bytes] | None = None
        for command in self._commands:
            log = tempfile.TemporaryFile("a+b")  # noqa: SIM115
            self._logs.append(self._stack.enter_context(log))
            process = subprocess.Popen(
                command,
                stdin=source or PIPE,
                stdout=PIPE,
                stderr=self._logs[-1],
                env=self._kaldi.environment(),
            )
            if source:
                source.close()
            self._processes.append(process)
            source = process.stdout
        self._send([self._frame, self._frame])
        data = b""
        while len(parts := data.split(_KEY.encode())) < 3 or parts[1] != parts[2]:
            data += self._read()
        self._size = len(data) // 2

    def close(self) -> None:
        for process in self._processes:
            process.kill()
            with suppress(BrokenPipeError), process:  # which closes its pipes, and waits
                pass
        self._stack.close()
        self._processes, self._logs = [], []

    def _send(self, matrices: Iterable[tuple[str, Matrix]]) -> None:
        stream = self._processes[0].stdin
        assert stream
        with suppress(BrokenPipeError):  # the reader finds out why
            stream.writelines(streamed(matrices))
            stream.flush()

    def _read(self) -> bytes:
        stream = self._processes[-1].stdout
        assert stream
        while not select.select([stream], [], [], 1)[0]:
            if any(_LOST in os.pread(log.fileno(), 2**16, 0) for log in self._logs):
                raise WerflowError(
                    "this model's G.fst accepts no empty sentence, so its rescoring cannot be kept "
                    "running. Use werflow.transcribe in place of werflow.load."
                )
        if data := os.read(stream.fileno(), 2**20):
            return data
        for process in self._processes[:-1]:  # those before the one that failed are still waiting
            process.send_signal(signal.SIGPIPE)
        statuses = [process.wait() for process in self._processes]
        self._kaldi.judge(self._commands, statuses, self._logs)
        raise WerflowError(f"{self._commands[0][0]} ended early.")

    def _receive(self, target: Path) -> None:
        with open(target, "wb") as stream:
            tail = b""
            while not (len(tail) == self._size and tail.startswith(_KEY.encode())):
                tail += self._read()
                stream.write(tail[: -self._size])
                tail = tail[-self._size :]

    def __call__(self, matrices: Iterable[tuple[str, Matrix]], lattices: Path) -> None:
        self.start()
        with ThreadPoolExecutor(1) as pool:
            received = pool.submit(self._receive, lattices)
            try:
                self._send(matrices)
                self._send([self._frame])
                received.result()
            except BaseException:  # half a batch is in the pipes, so they are of no more use
                for process in self._processes:
                    process.kill()
                    process.wait()
                raise
        for log in self._logs:
            log.truncate(0)


class ResidentPool:
    """A resident pipeline for each caller at a time, up to Kaldi's threads. One starts at once."""

    def __init__(self, kaldi: Kaldi, commands: Sequence[Command], columns: int) -> None:
        self._all = [Resident(kaldi, commands, columns) for _ in range(kaldi.threads)]
        self._idle: LifoQueue[Resident] = LifoQueue()
        for resident in self._all:
            self._idle.put(resident)

    def start(self) -> None:
        self._all[-1].start()

    def close(self) -> None:
        for resident in self._all:
            resident.close()

    def __call__(self, matrices: Iterable[tuple[str, Matrix]], lattices: Path) -> None:
        resident = self._idle.get()
        try:
            resident(matrices, lattices)
        finally:
            self._idle.put(resident)
