"""Keeping a folder of TensorBoard runs equal to the experiments.

The state file says how far into each curve a run's event file goes, and how large the file was
then. While both still hold, points are appended. Otherwise steps were re-run or the watcher was
killed between the two writes, and the run is written afresh.
"""

import os
import struct
import time
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.proto.summary_pb2 import Summary
from tensorboardX.record_writer import masked_crc32c

from werflow.common import locks
from werflow.common.errors import WerflowError
from werflow.common.files import write_text
from werflow.tools.watch.curves import Curve, Mark, WatchedExperiment

STATE_FILE = "werflow-watch.json"
EVENT_FILE = "events.out.tfevents.{}.werflow"


class EventFile(BaseModel):
    """What one event file holds."""

    serial: Annotated[int, Field(gt=0)]
    size: int
    offsets: dict[str, Mark]


class TensorBoardState(BaseModel):
    format: Literal[1] = 1
    root: str  # relative to the state file, so that a project can be moved
    runs: dict[str, EventFile] = {}


class TensorBoard:
    """A dashboard that writes TensorBoard's event files, one run for each experiment."""

    def __init__(self, folder: Path, root: Path) -> None:
        self.label = f"TensorBoard folder {folder}"
        self._folder = folder
        with ExitStack() as stack:
            _lock(folder, stack)
            self._state = _read_state(folder, os.path.relpath(root.resolve(), folder.resolve()))
            self._held = stack.pop_all()

    def close(self) -> None:
        self._held.close()

    def show(self, experiments: dict[str, WatchedExperiment]) -> None:
        runs = self._state.runs
        before = dict(runs)
        try:
            for name in sorted(experiments.keys() | runs.keys()):
                curves = experiments[name].curves if name in experiments else {}
                runs[name] = _update(self._folder / name, runs.get(name), curves)
            if runs != before:
                write_text(self._folder / STATE_FILE, self._state.model_dump_json())
        except OSError as error:
            raise WerflowError(f"{self.label}: cannot be written ({error.strerror}).") from None


def _lock(folder: Path, stack: ExitStack) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        stack.enter_context(locks.holding(folder / ".werflow-watch.lock", 0))
    except BlockingIOError:
        raise WerflowError(
            f"{folder}: another `werflow watch` is writing here. Stop it, or name another folder."
        ) from None
    except OSError as error:
        raise WerflowError(f"{folder}: cannot be used as a folder ({error.strerror}).") from None


def _read_state(folder: Path, root: str) -> TensorBoardState:
    path = folder / STATE_FILE
    try:
        state = TensorBoardState.model_validate_json(path.read_bytes())
    except FileNotFoundError:
        return TensorBoardState(root=root)
    except (OSError, ValueError):
        state = None
    if state is None or any(os.path.isabs(n) or ".." in Path(n).parts for n in state.runs):
        raise WerflowError(
            f"{path}: damaged, or from a newer werflow. Delete it to write the runs afresh."
        )
    if state.root != root:
        raise WerflowError(
            f"{folder} shows the experiments under {(folder / state.root).resolve()}. Name another "
            f"folder, or delete {path} to take this one over."
        )
    return state


def _update(folder: Path, run: EventFile | None, curves: dict[str, Curve]) -> EventFile:
    ends = {metric: curve.end for metric, curve in curves.items()}
    if run and not run.offsets and not curves:
        return run
    if run is None or not _can_append(folder, run, curves):
        return _write_afresh(folder, curves)
    if ends == run.offsets:
        return run
    with open(folder / EVENT_FILE.format(run.serial), "ab") as stream:
        stream.writelines(map(_record, _points(curves, run.offsets)))
        return EventFile(serial=run.serial, size=stream.tell(), offsets=ends)


def _can_append(folder: Path, run: EventFile, curves: dict[str, Curve]) -> bool:
    path = folder / EVENT_FILE.format(run.serial)
    if not path.exists() or path.stat().st_size != run.size:
        return False
    return all(name in curves and curves[name].continues(at) for name, at in run.offsets.items())


def _write_afresh(folder: Path, curves: dict[str, Curve]) -> EventFile:
    """Write a run to a new event file, whose name sorts later, so a running TensorBoard
    reads on.
    """
    old = list(folder.glob(EVENT_FILE.format("[0-9]" * 10)))
    serial = max([int(time.time()), *(int(path.name.split(".")[3]) + 1 for path in old)])
    # TensorBoard takes any file with "tfevents" in its name for a run's, so the scratch has none.
    scratch = folder / ".werflow-watch.part"
    folder.mkdir(parents=True, exist_ok=True)
    with open(scratch, "wb") as stream:
        stream.writelines(map(_record, chain(_opening(), _points(curves, {}))))
        size = stream.tell()
    for path in old:
        os.truncate(path, 0)  # TensorBoard's Python reader stalls for good on a file that is gone
    scratch.replace(folder / EVENT_FILE.format(serial))
    offsets = {metric: curve.end for metric, curve in curves.items()}
    return EventFile(serial=serial, size=size, offsets=offsets)


def _opening() -> Iterator[Event]:
    """The start of a session makes a running TensorBoard drop the points that it had."""
    yield Event(wall_time=time.time(), file_version="brain.Event:2")
    yield Event(wall_time=time.time(), step=0, session_log=SessionLog(status=SessionLog.START))


def _points(curves: dict[str, Curve], after: dict[str, Mark]) -> Iterator[Event]:
    for metric, curve in curves.items():
        for index in range(after.get(metric, Mark()).offset, len(curve.steps)):
            summary = Summary(value=[Summary.Value(tag=metric, simple_value=curve.values[index])])
            yield Event(wall_time=curve.times[index], step=curve.steps[index], summary=summary)


def _record(event: Event) -> bytes:
    """An event as a TFRecord. tensorboardX's writers can neither append nor report a full disk."""
    data = event.SerializeToString()
    length = struct.pack("<Q", len(data))
    return b"".join(part + struct.pack("<I", masked_crc32c(part)) for part in (length, data))
