"""Processes on one host that train one model, each on its share of every batch.

The job's own process leads. Its helpers last for the chunk, and end when it does, however it does.
"""

import json
import os
import socket
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, distributed, nn

from werflow.errors import WerflowError
from werflow.models.layers import BatchNorm

PATIENCE = timedelta(minutes=10)  # for a process that neither answers nor ends
LAST_WORDS = 5  # seconds from a failed helper's leaving the team to its end
SOURCE = Path(__file__).parents[2]

Work = Mapping[str, Any]
"""What each process is to do, as JSON."""


class _Sum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, own: Tensor) -> Tensor:
        distributed.all_reduce(total := own.clone(memory_format=torch.contiguous_format))
        return total

    @staticmethod
    def backward(ctx: Any, d_total: Tensor) -> Tensor:
        return _Sum.apply(d_total)


@dataclass
class Team:
    rank: int
    size: int
    counted: bool = True
    """False while this process repeats another's frames, for want of a share of its own."""

    def total(self, own: Tensor) -> Tensor:
        return _Sum.apply(own)

    def share(self, module: nn.Module, all_used: bool) -> nn.Module:
        """The module with its gradients averaged, and its batch norms over the whole batch."""
        for norm in module.modules():
            if isinstance(norm, BatchNorm):
                norm.pool = lambda moments: self.total(moments * self.counted)
        return nn.parallel.DistributedDataParallel(module, find_unused_parameters=not all_used)


@contextmanager
def _joined(store: str, rank: int, devices: Sequence[str]) -> Iterator[Team]:
    loopback = next(name for _, name in socket.if_nameindex() if name in ("lo", "lo0"))
    os.environ["GLOO_SOCKET_IFNAME"] = os.environ["NCCL_SOCKET_IFNAME"] = loopback
    if on_gpu := devices[rank] != "cpu":
        torch.cuda.set_device(devices[rank])
    hook = sys.excepthook
    distributed.init_process_group(
        "nccl" if on_gpu else "gloo",
        store=distributed.FileStore(store, len(devices)),  # type: ignore[attr-defined]
        rank=rank,
        world_size=len(devices),
        timeout=PATIENCE,
    )
    sys.excepthook = hook  # torch would add a layer for every chunk
    try:
        yield Team(rank, len(devices))
    finally:
        distributed.destroy_process_group()


def _start(stack: ExitStack, module: str, order: Work, log: Path) -> subprocess.Popen[bytes]:
    path = os.pathsep.join(filter(None, [str(SOURCE), os.environ.get("PYTHONPATH")]))
    log.with_suffix(".json").write_text(json.dumps(order))
    with open(log, "wb") as errors:
        helper = subprocess.Popen(
            [sys.executable, "-P", "-m", module, log.with_suffix(".json")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            env=os.environ | {"PYTHONPATH": path},
        )
    stack.enter_context(helper)
    stack.callback(helper.kill)
    return helper


def _blame(helpers: Mapping[Path, subprocess.Popen[bytes]]) -> None:
    """If a helper has failed, that is the cause of whatever this process met."""
    for rank, (log, helper) in enumerate(helpers.items(), 1):
        with suppress(subprocess.TimeoutExpired):
            if status := helper.wait(LAST_WORDS):
                print(said := log.read_text(errors="replace").strip())
                cause = said.rpartition("\n")[2] if status > 0 else "it was killed."
                raise WerflowError(f"training process {rank + 1} of {len(helpers) + 1}: {cause}")


@contextmanager
def lead(module: str, work: Work, devices: Sequence[str], scratch: Path) -> Iterator[Team | None]:
    """Start a helper for each device after the first, as `python -m module`, which calls `assist`.

    With one device there is no team.
    """
    if len(devices) == 1:
        yield None
        return
    store = str(scratch.absolute() / "store")
    with ExitStack() as stack:
        helpers = {}
        for rank in range(1, len(devices)):
            order = {"store": store, "rank": rank, "devices": devices, "work": work}
            log = scratch / f"helper{rank}.log"
            helpers[log] = _start(stack, module, order, log)
        # Joining would wait out its patience for a helper that never started.
        if not all(helper.stdout and helper.stdout.read(1) for helper in helpers.values()):
            _blame(helpers)
            raise WerflowError("a training process ended before it began.")
        team = stack.enter_context(_joined(store, 0, devices))
        try:
            yield team
        except RuntimeError:
            _blame(helpers)
            raise


def _end_with_leader() -> None:
    os.read(0, 1)
    os._exit(1)


def assist(perform: Callable[[Work, str, Team], object]) -> None:
    """A helper's life. `perform` gets the work, this process's device and the team."""
    threading.Thread(target=_end_with_leader, daemon=True).start()
    order = json.loads(Path(sys.argv[1]).read_text())
    os.write(1, b"!")
    os.dup2(2, 1)  # nobody reads the pipe from here on
    try:
        with _joined(order["store"], order["rank"], order["devices"]) as team:
            perform(order["work"], order["devices"][team.rank], team)
    except Exception as error:
        said = f"{error}\n" if isinstance(error, WerflowError) else traceback.format_exc()
        os.write(2, said.encode())
        os._exit(1)  # unloading torch would keep the leader waiting
