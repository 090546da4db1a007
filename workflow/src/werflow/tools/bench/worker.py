"""The measured process: `python -m werflow.tools.bench.worker SPEC`."""

import faulthandler
import fcntl
import math
import multiprocessing
import os
import re
import resource
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

import psutil

from werflow import __version__
from werflow.common.errors import WerflowError
from werflow.common.files import write_json
from werflow.common.machine import usable_cpus
from werflow.tools.bench.folder import RunFolder
from werflow.tools.bench.loading import benchmark_class
from werflow.tools.bench.spec import FORMAT, Spec
from werflow.tools.bench.trial import Trial

RANK_VARIABLES = {
    "torchrun": ("RANK",),
    "mpi": ("OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK"),
}


def _rank(spec: Spec) -> int:
    if spec.launcher is None:
        return 0
    for name in RANK_VARIABLES[spec.launcher]:
        if name in os.environ:
            return int(os.environ[name])
    raise WerflowError(f"{spec.launcher} set none of {', '.join(RANK_VARIABLES[spec.launcher])}.")


def _pin(spec: Spec, index: int) -> None:
    """Pin this copy to its CPUs. Later threads inherit them, and get memory on their node."""
    if spec.cpus:
        try:
            os.sched_setaffinity(0, spec.cpus[index])
        except OSError as error:
            raise WerflowError(
                f"cannot pin to CPUs {spec.cpus[index]}: {error.strerror}."
            ) from None


def _end_with_launcher(lease: Path) -> None:
    """Kill this process and its children when the launcher lets go of its lease.

    torchrun, MPI and Docker all put their processes out of reach of a signal to the group.
    """
    with open(lease) as stream:
        try:
            fcntl.flock(stream, fcntl.LOCK_SH)
        except OSError:  # this file system has no locks, so the launcher's end cannot be seen
            return
    for process in [*psutil.Process().children(recursive=True), psutil.Process()]:
        with suppress(psutil.Error):
            process.kill()


@contextmanager
def _watched(folder: RunFolder, index: int) -> Iterator[None]:
    """Dump the stacks at the deadline, and leave a failure's cause for the launcher."""
    with open(folder.stacks_of(index), "a") as stacks:
        if folder.lease.exists() and (deadline := folder.lease.read_text()):
            faulthandler.dump_traceback_later(max(float(deadline) - time.time(), 1e-3), file=stacks)
        try:
            yield
        except Exception as error:
            known = isinstance(error, WerflowError)
            cause = str(error) if known else f"{type(error).__name__}: {error}"
            if not known:
                traceback.print_exc()
            write_json(folder.part(index), {"error": cause, "failed_at": time.time()})
            sys.exit(1)
        finally:
            faulthandler.cancel_dump_traceback_later()  # its thread would not survive a fork


def _peak_bytes() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    with suppress(OSError):  # Linux's `ru_maxrss` would count the program that started this one
        peak = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
    return unit * max(peak, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)


def _proportional_bytes(process: psutil.Process) -> int:
    """The process's PSS, in which a shared page is divided among those who share it."""
    memory = process.memory_full_info()
    return getattr(memory, "pss", memory.rss)


def _numbers(returned: Any) -> dict[str, float | None]:
    try:
        values = {str(name): float(value) for name, value in (returned or {}).items()}
    except (AttributeError, TypeError, ValueError):
        raise WerflowError(
            f"`run` must return numbers by name, or nothing, not {returned!r:.80}."
        ) from None
    return {name: value if math.isfinite(value) else None for name, value in values.items()}


def _framework() -> Mapping[str, str | None]:
    """PyTorch's versions, if the benchmark used it. One of the user's may not."""
    if torch := sys.modules.get("torch"):
        return {"name": "pytorch", "version": torch.__version__, "cuda": torch.version.cuda}
    return {}


def _use_threads(threads: int, inter_threads: int) -> None:
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(threads)
        if torch.get_num_interop_threads() != inter_threads:
            torch.set_num_interop_threads(inter_threads)


def _measure(spec: Spec, benchmark: Any, trial: Trial, loading_peak: int) -> None:
    _use_threads(spec.threads, spec.inter_threads)
    trial.together()
    metrics = _numbers(benchmark.run(trial))
    trial.together()
    processes = [psutil.Process()]
    if spec.instances > 1 and trial.index == 0:
        processes.append(psutil.Process(os.getppid()))
    torch = sys.modules.get("torch")
    part = {
        "metrics": metrics,
        "frames": trial.frames,
        "latencies": trial.latencies,
        "max_rss": max(_peak_bytes(), loading_peak),
        "pss": sum(map(_proportional_bytes, processes)),
        "cpus": usable_cpus(),
        "threads": torch.get_num_threads() if torch else None,
        "inter_threads": torch.get_num_interop_threads() if torch else None,
        "framework": _framework(),
        "werflow": __version__,
    }
    trial.together()  # no copy may let go of shared pages while another counts them
    write_json(RunFolder(Path(spec.folder)).part(trial.index), part)


def _side_by_side(spec: Spec, benchmark: Any, folder: RunFolder) -> None:
    """Run the instances in forks, which share the pages into which the weights were loaded."""
    context, peak = multiprocessing.get_context("fork"), _peak_bytes()
    barrier = context.Barrier(spec.instances)

    def instance(index: int) -> None:
        with _watched(folder, index):
            _pin(spec, index)
            _measure(spec, benchmark, Trial(index, spec.instances, barrier.wait), peak)

    children = [context.Process(target=instance, args=(n,)) for n in range(spec.instances)]
    for child in children:
        child.start()
    try:
        running = {child.sentinel: child for child in children}
        while running:
            ended = running.pop(wait(list(running))[0])  # type: ignore[arg-type]
            ended.join()
            if code := ended.exitcode:
                sys.exit(code if code > 0 else 128 - code)
    finally:
        for child in children:
            child.terminate()


@contextmanager
def _ranks(spec: Spec, folder: RunFolder, rank: int) -> Iterator[Callable[[], object]]:
    if spec.launcher is None:
        yield lambda: None
        return
    import torch

    on_gpus = spec.device == "cuda" and torch.cuda.is_available()
    if on_gpus and spec.ranks > (gpus := torch.cuda.device_count()):
        raise WerflowError(f"--ranks {spec.ranks} needs a GPU for each, but there are {gpus}.")
    os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    meeting = str(folder.exchange / "ranks")
    store = torch.distributed.FileStore(meeting, spec.ranks)  # type: ignore[attr-defined]
    torch.distributed.init_process_group(
        "cpu:gloo,cuda:nccl" if on_gpus else "gloo", store=store, rank=rank, world_size=spec.ranks
    )
    yield lambda: torch.distributed.all_reduce(torch.zeros(1))  # `barrier` would pick a GPU
    torch.distributed.destroy_process_group()


def _exit_once(number: int, _: object) -> None:
    """Exit by an exception, which removes the temporary files, and ignore a second signal."""
    signal.signal(number, signal.SIG_IGN)
    sys.exit(128 + number)


def main(spec: Spec) -> None:
    folder, rank = RunFolder(Path(spec.folder)), _rank(spec)
    folder.exchange.mkdir(parents=True, exist_ok=True)
    signal.signal(signal.SIGTERM, _exit_once)
    # An OpenMP pool does not survive a fork, so instances start theirs afterwards.
    threads = 1 if spec.instances > 1 else spec.threads
    with ExitStack() as resources:
        with _watched(folder, rank):
            if spec.format != FORMAT:
                raise WerflowError("the image holds another release of werflow. Build it again.")
            _pin(spec, rank)
            if folder.lease.exists():
                threading.Thread(
                    target=_end_with_launcher, args=[folder.lease], daemon=True
                ).start()
            os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = str(threads)
            together = resources.enter_context(_ranks(spec, folder, rank))
            build = benchmark_class(spec)
            _use_threads(threads, spec.inter_threads)
            benchmark = build(spec)
            if hasattr(benchmark, "close"):
                resources.callback(benchmark.close)
            if spec.instances == 1:
                _measure(spec, benchmark, Trial(rank, spec.ranks, together), 0)
                return
        os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = str(spec.threads)
        _side_by_side(spec, benchmark, folder)


if __name__ == "__main__":
    main(Spec.model_validate_json(sys.argv[1]))
