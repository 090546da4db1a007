"""Where a job's tensors live, and settings that make it repeatable."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from werflow.errors import WerflowError


@contextmanager
def computing(device: str, threads: int) -> Iterator[torch.device]:
    if device == "cuda" and not torch.cuda.is_available():
        raise WerflowError("`device: cuda`, but torch finds no GPU here. Use `auto` or `cpu`.")
    # Before any thread is started, since each inherits it: denormal numbers are very slow.
    torch.set_flush_denormal(True)
    torch.set_num_threads(threads)
    on_gpu = device != "cpu" and torch.cuda.is_available()
    if on_gpu:
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.backends.cudnn.deterministic, torch.backends.cudnn.benchmark = True, False
    try:
        yield torch.device("cuda" if on_gpu else "cpu")
    except torch.OutOfMemoryError:
        raise WerflowError(
            "the GPU is out of memory. Lower train.batch_size or train.max_length, raise the "
            "set's `chunks`, or see whether another program holds the GPU."
        ) from None
