"""Locks that the kernel releases however their holder ends, also where a file system has none."""

import errno
import fcntl
import hashlib
import math
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from werflow.common.screen import screen

# Lustre without its `flock` option, NFS without a lock daemon, and some FUSE mounts.
UNSUPPORTED = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
IN_MEMORY = Path("/dev/shm")  # not TMPDIR, which a cluster may put on the same file system
LOOK_EVERY = 0.05  # seconds


def _lock(path: Path, patience: float) -> int:
    deadline = time.monotonic() + patience
    with ExitStack() as on_failure:
        on_failure.callback(os.close, lock := os.open(path, os.O_CREAT | os.O_RDWR, 0o666))
        while True:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | (0 if patience == math.inf else fcntl.LOCK_NB))
            except BlockingIOError:
                if time.monotonic() >= deadline:
                    raise
                time.sleep(LOOK_EVERY)
            else:
                on_failure.pop_all()
                return lock


def acquire(path: str | Path, patience: float = math.inf) -> int:
    """A descriptor that holds the lock until it is closed, here and in any child that has it.

    Raises BlockingIOError if another holds the lock for more than `patience` seconds.
    """
    try:
        return _lock(Path(path), patience)
    except OSError as error:
        if error.errno not in UNSUPPORTED:
            raise
    screen.say_once("Note: this file system has no locks, so only runs on one host are kept apart.")
    (folder := IN_MEMORY / f"werflow-locks-{os.getuid()}").mkdir(0o700, exist_ok=True)
    name = hashlib.sha256(os.fsencode(os.path.realpath(path))).hexdigest()
    return _lock(folder / name, patience)


@contextmanager
def holding(path: str | Path, patience: float = math.inf) -> Iterator[int]:
    lock = acquire(path, patience)
    try:
        yield lock
    finally:
        os.close(lock)
