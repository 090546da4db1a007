"""The warm worker: imports the steps once, then forks processes that each take job after job.

Every process here ends when standard input does, which is when Snakemake is gone.
"""

import importlib
import os
import select
import shutil
import signal
import socket
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

from werflow.common.screen import screen
from werflow.engine.runner import run_job
from werflow.engine.tasks import Task

LIFELINE = 0
MESSAGE_BYTES = 8192


def _end_with(*descriptors: int, unless: int | None = None) -> None:
    """Kill this process and the programs that it started, once one of `descriptors` closes."""
    watched = [*descriptors, *([] if unless is None else [unless])]
    if unless not in select.select(watched, [], [])[0]:
        os.killpg(0, signal.SIGKILL)


def _serve(channel: socket.socket) -> NoReturn:
    """Run job after job in a child. It ends after a failure, whose leftovers cannot be trusted."""
    os.setpgid(0, 0)
    threading.Thread(target=_end_with, args=[LIFELINE], daemon=True).start()
    status = 0
    while not status:
        message, descriptors, _, _ = socket.recv_fds(channel, MESSAGE_BYTES, 2)
        if not message:
            break
        client, screen.descriptor = descriptors
        done, signal_done = os.pipe()
        watcher = threading.Thread(target=_end_with, args=[client], kwargs={"unless": done})
        watcher.start()
        log, threads = message.decode().split("\n")
        status = run_job(log, int(threads))
        os.close(signal_done)
        watcher.join()
        with suppress(OSError):
            if not status:
                channel.send(b"i")  # before the client's answer, so that the next job finds us idle
            os.write(client, bytes([status]))
        for descriptor in (done, *descriptors):
            os.close(descriptor)
    os._exit(status)


class Kind(NamedTuple):
    """The kind of process that a job needs: with torch's threads or not, and with how many GPUs.

    Snakemake starts no more GPU jobs at once than there are GPUs, so each GPU has one process.
    """

    torch: bool
    gpus: int


@dataclass
class Child:
    pid: int
    channel: socket.socket
    kind: Kind


class Server:
    """Accepts jobs on a socket, and hands each to an idle child of its kind or a new one."""

    def __init__(self, listener: socket.socket) -> None:
        self.listener = listener
        self.children: dict[socket.socket, Child] = {}
        self.idle: list[Child] = []

    def _fork(self, kind: Kind, unwanted: list[int]) -> Child:
        ours, theirs = socket.socketpair()
        if not (pid := os.fork()):
            try:
                for inherited in (ours, self.listener, *self.children):
                    inherited.close()
                for descriptor in unwanted:
                    os.close(descriptor)
                _serve(theirs)
            finally:
                os._exit(1)
        theirs.close()
        self.children[ours] = Child(pid, ours, kind)
        return self.children[ours]

    def _child(self, kind: Kind, unwanted: list[int]) -> Child:
        if kind.gpus > 1:  # its ranks are new processes, and a GPU may admit only one
            for holder in [child for child in self.idle if child.kind.gpus == 1]:
                self._bury(holder)
        # The one that worked last has the warmest caches.
        if child := next((idle for idle in reversed(self.idle) if idle.kind == kind), None):
            self.idle.remove(child)
        return child or self._fork(kind, unwanted)

    def _dispatch(self) -> None:
        with self.listener.accept()[0] as client, suppress(OSError):
            message, passed, _, _ = socket.recv_fds(client, MESSAGE_BYTES, 1)
            if not passed:
                return
            descriptors = [client.fileno(), *passed]
            try:
                task = Task.read(message.decode().partition("\n")[0])
                child = self._child(Kind(task.record.torch, task.gpus), descriptors)
                socket.send_fds(child.channel, [message], descriptors)
            finally:
                os.close(passed[0])

    def _bury(self, child: Child) -> None:
        for kill in (os.killpg, os.kill):
            with suppress(OSError):
                kill(child.pid, signal.SIGKILL)
        os.waitpid(child.pid, 0)
        self.idle = [other for other in self.idle if other is not child]
        del self.children[child.channel]
        child.channel.close()

    def _hear(self, child: Child) -> None:
        with suppress(OSError):
            if child.channel.recv(1):
                return self.idle.append(child)
        return self._bury(child)

    def _ready(self) -> list[Any]:
        watched: list[Any] = [LIFELINE, self.listener, *self.children]
        return select.select(watched, [], [])[0]

    def run(self) -> None:
        while LIFELINE not in (ready := self._ready()):
            for channel in [source for source in ready if source in self.children]:
                self._hear(self.children[channel])
            if self.listener in ready:
                self._dispatch()
        for child in list(self.children.values()):
            self._bury(child)


def main(descriptor: str, *modules: str) -> None:
    """Import all of the jobs' code now, before the user can edit it, and then serve."""
    listener = socket.socket(fileno=int(descriptor))
    try:
        for module in modules:
            with suppress(Exception):  # the job will meet it again, and report it with its log
                importlib.import_module(module)
        Server(listener).run()
    finally:
        shutil.rmtree(os.path.dirname(listener.getsockname()), ignore_errors=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
    os._exit(0)  # unloading torch takes half a second that the user would wait for
