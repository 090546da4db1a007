"""Running one job: its log, its scratch space, outputs that appear whole, and its record."""

import errno
import importlib
import os
import re
import resource
import shutil
import sys
import tempfile
import time
import traceback
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import IO, Any

from werflow.engine.digests import digest_file, stamp
from werflow.errors import WerflowError, lack_of_room
from werflow.files import read_json, replacing, write_json
from werflow.plan import layout
from werflow.screen import screen
from werflow.steps.task import Task

FULL_BELOW = 2**20  # free bytes


def _check_unchanged(stamps: Mapping[str, str]) -> None:
    for path, planned in stamps.items():
        if not os.path.exists(path) or stamp(os.stat(path)) != planned:
            raise WerflowError(f"{path} changed while the run was under way. Run again.")


def _reset_peak_memory() -> None:
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")


def _peak_memory() -> int:
    """In bytes, of this process since the job began. Kaldi's programs are not counted."""
    with suppress(OSError):
        if match := re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text()):
            return 1024 * int(match[1])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


@contextmanager
def _workspace(label: str) -> Iterator[Path]:
    """A scratch folder, and a mark from which the monitor learns what is running."""
    mark = Path(layout.RUNNING, label)
    for folder in (mark.parent, Path(layout.SCRATCH)):
        folder.mkdir(parents=True, exist_ok=True)
    # Kaldi's specifiers cannot quote, so the path stays relative and free of the user's names.
    scratch = Path(layout.SCRATCH, Path(tempfile.mkdtemp(dir=layout.SCRATCH)).name)
    try:
        with suppress(OSError):
            mark.touch()
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        with suppress(OSError):
            mark.unlink()


def _perform(order: dict[str, Any], threads: int, log: IO[str]) -> None:
    _check_unchanged(order["stamps"])
    step = importlib.import_module(f"werflow.steps.{order['rule']}")
    with _workspace(order["label"]) as scratch, ExitStack() as stack:
        outputs = {name: stack.enter_context(replacing(p)) for name, p in order["outputs"].items()}
        task = Task(
            **{key: order[key] for key in ("wildcards", "settings", "notes", "inputs")},
            outputs=outputs,
            destinations=order["outputs"],
            threads=threads,
            scratch=scratch,
            log=log,
            kaldi_folders=order["kaldi"] or [os.path.dirname(sys.executable)],
        )
        try:
            step.run(task)
        except Exception as error:
            # Looked at now, before the clean-up makes room again.
            if shutil.disk_usage(scratch).free < FULL_BELOW:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)) from error
            _check_unchanged(order["stamps"])
            raise
        _check_unchanged(order["stamps"])


def _record(order: dict[str, Any], started: float, threads: int) -> dict[str, Any]:
    published = layout.RULES[order["rule"]].published
    outputs = {
        name: {"size": os.path.getsize(path), "digest": digest_file(path) if published else None}
        for name, path in order["outputs"].items()
    }
    return {
        "format": layout.RECORD_FORMAT,
        **{key: order[key] for key in ("rule", "wildcards", "key")},
        "outputs": outputs,
        "started": started,
        "seconds": time.time() - started,
        "threads": threads,
        "peak_memory": _peak_memory(),
    }


def _cause(error: Exception) -> str:
    if message := lack_of_room(error):
        return message
    if isinstance(error, MemoryError):
        return "out of memory. Raise the set's `chunks`, or lower --cores."
    return str(error) if isinstance(error, WerflowError) else f"{type(error).__name__}: {error}"


def run_job(log_path: str, threads: int, keep_task: bool = False) -> int:
    """Run the job whose log this is, and return an exit status."""
    label = log_path
    try:
        started, order = time.time(), read_json(layout.task_file(log_path))
        label, record = order["label"], Path(layout.record_file(log_path))
        screen.passing(label)
        _reset_peak_memory()
        record.unlink(missing_ok=True)
        with open(log_path, "w", 1, "utf-8") as log, redirect_stdout(log), redirect_stderr(log):
            _perform(order, threads, log)
        write_json(record, _record(order, started, threads))
        for path in [*order["spent"], *([] if keep_task else [layout.task_file(log_path)])]:
            Path(path).unlink(missing_ok=True)
    except Exception as error:
        with suppress(OSError), open(log_path, "a", encoding="utf-8") as log:
            traceback.print_exc(file=log)
        screen.say(f"Error in step {label}: {_cause(error)}\nLog: {log_path}")
        return 1
    return 0
