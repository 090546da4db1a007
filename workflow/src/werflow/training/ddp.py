"""One rank of several that train one model with DistributedDataParallel. launch.py starts them."""

import json
import os
import sys
import threading
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any, NoReturn

import torch
from torch import Tensor, distributed, nn

from werflow.common.errors import WerflowError
from werflow.models.layers import BatchNorm

TIMEOUT = timedelta(minutes=10)  # for a rank that neither answers nor ends
GRACE = 10  # seconds for the launcher to find a rank that died, before its peers complain
FAILED, PROGRESS = "werflow failed: ", "werflow progress: "  # how lines for the job begin


class _AllReduce(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, local: Tensor) -> Tensor:
        distributed.all_reduce(total := local.clone(memory_format=torch.contiguous_format))
        return total

    @staticmethod
    def backward(ctx: Any, d_total: Tensor) -> Tensor:
        return _AllReduce.apply(d_total)


@dataclass
class World:
    """This process's rank among all that train the model."""

    rank: int
    size: int
    counted: bool = True
    """False while this rank repeats another's frames, for want of a share of its own."""

    def all_reduce(self, local: Tensor) -> Tensor:
        """The differentiable sum over all ranks."""
        return _AllReduce.apply(local)

    def wrap(self, module: nn.Module, all_used: bool) -> nn.Module:
        """The module with its gradients averaged, and its batch norms over the whole batch."""
        for norm in module.modules():
            if isinstance(norm, BatchNorm):
                norm.pool = lambda moments: self.all_reduce(moments * self.counted)
        return nn.parallel.DistributedDataParallel(module, find_unused_parameters=not all_used)

    def report(self, share: float, loss: float) -> None:
        if self.rank == 0:
            tell(PROGRESS, [share, loss])


def tell(kind: str, what: object) -> None:
    """Send the job a message, in one write so that no other rank's line gets into it."""
    os.write(1, f"\n{kind}{json.dumps(what)}\n".encode())


def _end_with_job() -> None:
    os.read(0, 1)
    os._exit(1)


def _rendezvous(world: World, device: str) -> None:
    if device != "cpu":
        torch.cuda.set_device(device)
    backend, file = "gloo" if device == "cpu" else "nccl", os.environ.get("WERFLOW_RENDEZVOUS")
    store = distributed.FileStore(file, world.size) if file else None  # type: ignore[attr-defined]
    distributed.init_process_group(
        backend, store=store, rank=world.rank, world_size=world.size, timeout=TIMEOUT
    )


def _fail(world: World, error: Exception) -> NoReturn:
    if isinstance(error, distributed.DistError) or "gloo" in str(error):
        time.sleep(GRACE)
    traceback.print_exc()
    cause = str(error) if isinstance(error, WerflowError) else f"{type(error).__name__}: {error}"
    tell(FAILED, f"rank {world.rank} of {world.size}: {cause}")
    os._exit(1)  # destroy_process_group would wait for peers that are in an NCCL collective


def run_rank(perform: Callable[[str, str, World], object]) -> None:
    """Run one rank to its end. `perform` gets the work, this rank's device and the world."""
    threading.Thread(target=_end_with_job, daemon=True).start()
    world = World(int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]))
    work, *devices = sys.argv[1:]
    try:
        _rendezvous(world, device := devices[int(os.environ["LOCAL_RANK"])])
        perform(Path(work).read_text(encoding="utf-8"), device, world)
        distributed.destroy_process_group()
    except Exception as error:
        _fail(world, error)
