"""Running one job: its log, its scratch space, outputs that appear whole, and its record."""

import errno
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
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import IO, Any

from werflow.common.errors import WerflowError, lack_of_room
from werflow.common.files import replacing
from werflow.common.screen import screen
from werflow.engine import layout, userfiles
from werflow.engine.digests import digest_file, stamp
from werflow.engine.inputs import Bulk, File, Input, Manifest
from werflow.engine.records import Output, Record, digest_output
from werflow.engine.step import Job, inputs_in
from werflow.engine.tasks import Task, task_file

FOREGROUND_VARIABLE = "WERFLOW_FOREGROUND"  # the log of the job that `werflow debug` runs
FULL_BELOW = 2**20  # free bytes


def _stamps(inputs: list[Input]) -> dict[str, str]:
    stamps = {file.location: file.stamp for file in inputs if isinstance(file, File) and file.stamp}
    for source in inputs:
        stamps |= source.stamps() if isinstance(source, Manifest) else {}
    return stamps


def _check_unchanged(stamps: Mapping[str, str]) -> None:
    for path, planned in stamps.items():
        if not os.path.exists(path) or stamp(os.stat(path)) != planned:
            raise WerflowError(f"{path} changed while the run was under way. Run again.")


@lru_cache(maxsize=2**14)
def _is_intact(record_file: str, output: str, identity: object) -> bool:
    """Whether an output has its recorded digest. `identity` keys the cache to the file's state."""
    record = Record.read(record_file)
    return record is not None and record.outputs[output].intact(digest_file)


def _check_intact(inputs: list[Input]) -> None:
    groups = (source.files if isinstance(source, Bulk) else [source] for source in inputs)
    for file in chain.from_iterable(groups):
        if isinstance(file, File) and file.record:
            with suppress(OSError):
                status = os.stat(file.location)
                if _is_intact(file.record, file.output, (stamp(status), status.st_ctime_ns)):
                    continue
            Path(file.record).unlink(missing_ok=True)
            raise WerflowError(
                f"{file.location} is not as it was made. Run the same command to make it again."
            )


def _reset_peak_memory() -> None:
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")


def _peak_memory() -> int:
    """This process's peak bytes since the job began. Programs that it starts are not counted."""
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


@contextmanager
def _replacing_folder(path: str) -> Iterator[Path]:
    scratch = Path(path).with_name(f".{Path(path).name}.part")
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(parents=True)
    try:
        yield scratch
        shutil.rmtree(path, ignore_errors=True)
        scratch.rename(path)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _drafts(outputs: Mapping[str, str], stack: ExitStack) -> dict[str, File]:
    """The scratch files that a step writes. An output named `folder` holds all the others."""
    if folder := outputs.get("folder"):
        draft = stack.enter_context(_replacing_folder(folder))
        paths = {name: draft / os.path.relpath(path, folder) for name, path in outputs.items()}
    else:
        paths = {name: stack.enter_context(replacing(path)) for name, path in outputs.items()}
    return {name: File(location=str(path)) for name, path in paths.items()}


def _perform(task: Task, threads: int, log: IO[str], guarded: bool = True) -> None:
    step: Any = task.step()
    inputs = list(inputs_in(step))
    _check_unchanged(stamps := _stamps(inputs))
    _check_intact(inputs)
    programs = task.programs or [os.path.dirname(sys.executable)]
    with _workspace(task.label) as scratch, ExitStack() as stack:
        out = step.Outputs(**_drafts(task.outputs, stack))
        if guarded and task.record.torch:
            stack.enter_context(userfiles.declaring(stamps, scratch))
        try:
            step.run(out, Job(threads, scratch, log, programs, task.outputs))
        except Exception as error:
            # Looked at now, before the clean-up makes room again.
            if shutil.disk_usage(scratch).free < FULL_BELOW:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)) from error
            _check_unchanged(stamps)
            raise
        _check_unchanged(stamps)


def _write_record(task: Task, started: float, threads: int) -> None:
    record = task.record
    record.outputs = {n: Output(path=p, digest=digest_output(p)) for n, p in task.outputs.items()}
    record.started, record.seconds = started, time.time() - started
    record.threads, record.peak_memory = threads, _peak_memory()
    record.write(task.record_file)


def _cause(error: Exception) -> str:
    if message := lack_of_room(error):
        return message
    if isinstance(error, MemoryError):
        return "out of memory. Raise the set's `chunks`, or lower --cores."
    return str(error) if isinstance(error, WerflowError) else f"{type(error).__name__}: {error}"


def run_job(log_path: str, threads: int, keep_task: bool = False) -> int:
    """Run the job whose log this is, and return an exit status."""
    os.environ["PYTHONBREAKPOINT"] = "0"  # no terminal is there to answer a debugger
    label = log_path
    try:
        started, task = time.time(), Task.read(log_path)
        screen.passing(label := task.label)
        _reset_peak_memory()
        Path(task.record_file).unlink(missing_ok=True)
        with open(log_path, "w", 1, "utf-8") as log, redirect_stdout(log), redirect_stderr(log):
            _perform(task, threads, log)
        _write_record(task, started, threads)
        for path in [*task.spent, *([] if keep_task else [str(task_file(log_path))])]:
            Path(path).unlink(missing_ok=True)
    except Exception as error:
        with suppress(OSError), open(log_path, "a", encoding="utf-8") as log:
            traceback.print_exc(file=log)
        screen.say(f"Error in step {label}: {_cause(error)}\nLog: {log_path}")
        return 1
    return 0


def run_in_foreground(log_path: str, threads: int) -> int:
    """Run a job with the terminal attached. It leaves no record, as a debugger may alter it."""
    task = Task.read(log_path)
    Path(task.record_file).unlink(missing_ok=True)
    screen.say(f"Running {task.label} in the foreground.")
    _perform(task, threads, sys.stderr, guarded=False)
    return 0
