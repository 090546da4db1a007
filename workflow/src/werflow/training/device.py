"""Where a job's tensors live, and settings that make it repeatable."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from werflow.common.errors import Message, WerflowError
from werflow.common.screen import screen
from werflow.models.precision import bound_onednn_caches
from werflow.monitor.nvml import gpu_driver
from werflow.training.gpus import claim

_held: list[str] = []
_last: list[str] = []


def _has_kernels(index: int) -> bool:
    """Whether this build of torch can run on a GPU. `is_available` is true even where it cannot.

    Machine code (sm) suits later GPUs of its own generation, and PTX (compute) all later ones.
    """
    if not (targets := re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))):
        return True  # not NVIDIA's
    gpu = torch.cuda.get_device_capability(index)
    return any(
        (int(major), int(minor)) <= gpu and (kind == "compute" or int(major) == gpu[0])
        for kind, major, minor in targets
    )


def _usable_gpus() -> dict[str, str]:
    """Torch's names of the usable GPUs, by UUID.

    The last job's, which have a context, are first.
    """
    usable = filter(_has_kernels, range(torch.cuda.device_count()))
    indexes = sorted(usable, key=lambda n: f"cuda:{n}" not in _last)
    return {str(torch.cuda.get_device_properties(n).uuid): f"cuda:{n}" for n in indexes}


def _why_unusable() -> Message | None:
    """Why torch cannot use the GPUs that the driver shows to this job. None if it shows none."""
    if torch.cuda.is_available():
        major, minor = torch.cuda.get_device_capability(0)
        return (
            f"torch {torch.__version__} has no kernels for compute capability {major}.{minor}, "
            f"only for {', '.join(torch.cuda.get_arch_list())}. Install a build that has: for a "
            "V100, a P100 or a GTX 10, the one for CUDA 12.6."
        )
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or not (driver := gpu_driver()):
        return None
    if torch.version.cuda is None:
        return f"torch {torch.__version__} is built without CUDA. Install a CUDA build of torch."
    return (
        f"torch {torch.__version__} cannot start CUDA {torch.version.cuda} on driver {driver}. "
        "Update the driver, or install a torch built for the CUDA version that nvidia-smi shows."
    )


def _has_gpu(device: str) -> bool:
    if torch.cuda.is_available() and _usable_gpus():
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
        if count > len(gpus := _usable_gpus()):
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
    """The device for a job, set up. It waits for a free GPU, and holds it until the block ends."""
    bound_onednn_caches()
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
    """Name the size to try if the GPU runs out of memory. `longest` is 0 for a frame model."""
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
