"""Where a job's tensors live, and settings that make it repeatable."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from werflow.common.errors import Message, WerflowError
from werflow.common.screen import screen
from werflow.monitor.nvml import gpu_driver
from werflow.training.gpus import claim

_held: list[str] = []
_last: list[str] = []


def _visible_gpus() -> dict[str, str]:
    """Torch's names by UUID. First come the last job's, where this process has a context."""
    indexes = sorted(range(torch.cuda.device_count()), key=lambda n: f"cuda:{n}" not in _last)
    return {str(torch.cuda.get_device_properties(n).uuid): f"cuda:{n}" for n in indexes}


def _why_unusable() -> Message | None:
    """Why torch cannot use the GPUs that the driver shows to this job. None if it shows none."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or not (driver := gpu_driver()):
        return None
    if torch.version.cuda is None:
        return f"torch {torch.__version__} is built without CUDA. Install a CUDA build of torch."
    return (
        f"torch {torch.__version__} cannot start CUDA {torch.version.cuda} on driver {driver}. "
        "Update the driver, or install a torch built for the CUDA version that nvidia-smi shows."
    )


def _has_gpu(device: str) -> bool:
    if torch.cuda.is_available():
        return True
    why = _why_unusable()
    if device != "auto":
        cause = f"but {why}" if why else "but torch finds no GPU here. Use `auto` or `cpu`."
        raise WerflowError(f"`device: cuda`, {cause}")
    if why:
        screen.say_once(f"Warning: running on the CPU, though this machine has a GPU: {why}")
    return False


@contextmanager
def reserved(device: str, count: int = 1) -> Iterator[list[str]]:
    """The devices for `count` processes: the CPU for each, or GPUs that no other job has."""
    if device == "cpu" or not _has_gpu(device):
        yield ["cpu"] * count
    elif device.startswith("cuda:"):  # reserved already, perhaps by the process that started this
        yield [device]
    elif len(_held) >= count:  # a process must not wait for itself
        yield _held[:count]
    else:
        if count > len(gpus := _visible_gpus()):
            raise WerflowError(
                f"training needs {count} GPUs here, but this job sees {len(gpus)}. Lower "
                "train.devices or train.nodes, or check CUDA_VISIBLE_DEVICES."
            )
        with claim(list(gpus), count) as taken:
            _held[:] = _last[:] = [gpus[uuid] for uuid in taken]
            try:
                yield list(_held)
            finally:
                _held.clear()
                torch.cuda.empty_cache()  # the next job here may be another process's


def _set_up_gpu(name: str, precision: str) -> None:
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.cuda.set_device(name)
    torch.backends.cudnn.deterministic, torch.backends.cudnn.benchmark = True, False
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = precision != "fp32"


@contextmanager
def computing(device: str, threads: int, precision: str = "fp32") -> Iterator[torch.device]:
    """A GPU is this job's alone until the block ends. It waits for one to be free."""
    # Before any thread is started, since each inherits it: denormal numbers are very slow.
    torch.set_flush_denormal(True)
    torch.set_num_threads(threads)
    with reserved(device) as (name,):
        try:
            if name != "cpu":
                _set_up_gpu(name, precision)
            yield torch.device(name)
        except torch.OutOfMemoryError:
            raise WerflowError(
                "the GPU is out of memory. Raise the set's `chunks`, or see whether another "
                "program holds the GPU."
            ) from None


@contextmanager
def advising_smaller_batches(batch_size: int, longest: int) -> Iterator[None]:
    """`longest` is the longest sequence's frames, or 0 for a frame model."""
    try:
        yield
    except torch.OutOfMemoryError:
        advice = f"train.batch_size: {batch_size // 2}"
        if batch_size == 1:
            advice = f"train.max_length: {longest // 2}" if longest else "a smaller model"
        raise WerflowError(
            f"the GPU is out of memory at a batch size of {batch_size}. Try {advice}, or see "
            "whether another program holds the GPU."
        ) from None
