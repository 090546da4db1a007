"""Where a job's tensors live, and settings that make it repeatable."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from werflow.errors import WerflowError
from werflow.training.gpus import claim

_held: list[str] = []
_last: list[str] = []


def _visible_gpus() -> dict[str, str]:
    """Torch's names by UUID. First come the last job's, where this process has a context."""
    indexes = sorted(range(torch.cuda.device_count()), key=lambda n: f"cuda:{n}" not in _last)
    return {str(torch.cuda.get_device_properties(n).uuid): f"cuda:{n}" for n in indexes}


@contextmanager
def reserved(device: str, count: int = 1) -> Iterator[list[str]]:
    """The devices for `count` processes: the CPU for each, or GPUs that no other job has."""
    if device == "cuda" and not torch.cuda.is_available():
        raise WerflowError("`device: cuda`, but torch finds no GPU here. Use `auto` or `cpu`.")
    if device == "cpu" or not torch.cuda.is_available():
        yield ["cpu"] * count
    elif device.startswith("cuda:"):  # reserved already, perhaps by the process that started this
        yield [device]
    elif len(_held) >= count:  # a process must not wait for itself
        yield _held[:count]
    else:
        if count > len(gpus := _visible_gpus()):
            raise WerflowError(
                f"train.devices is {count}, but this job sees {len(gpus)} GPU(s). Lower it, or "
                "check CUDA_VISIBLE_DEVICES."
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
                "the GPU is out of memory. Lower train.batch_size or train.max_length, raise the "
                "set's `chunks`, or see whether another program holds the GPU."
            ) from None
