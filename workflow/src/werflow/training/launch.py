"""Starting the ranks of a DDP run, on this host or on a Slurm job's nodes, and watching them.

The job's own process is no rank. So no collective can block it, and it ends all ranks as soon as
one fails. They also end when their standard input does, as after `kill -9` of the job.

As a program, this is torch's launcher on one node.
"""

import json
import os
import select
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from werflow.common.errors import Message, WerflowError
from werflow.engine.layout import python_path
from werflow.training.ddp import FAILED, PROGRESS, tell
from werflow.training.progress import Report

LOOK_EVERY = 0.1  # seconds
STOP_WITHIN = 10  # seconds from SIGTERM, which srun passes on, to SIGKILL
PYTHON = [sys.executable, "-P", "-m"]

Command = tuple[list[str], Mapping[str, str]]


def has_nodes(nodes: int) -> bool:
    """Whether this is a Slurm job of several nodes, and of as many as are wanted."""
    return 1 < nodes <= int(os.environ.get("SLURM_JOB_NUM_NODES", 1))


def _on_this_host(program: list[str], size: int, scratch: Path) -> Iterator[Command]:
    """The ranks' commands on this host. They meet through a file and the loopback interface."""
    loopback = next(name for _, name in socket.if_nameindex() if name in ("lo", "lo0"))
    shared = dict.fromkeys(["GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"], loopback)
    shared |= {"WERFLOW_RENDEZVOUS": str(scratch / "rendezvous"), "WORLD_SIZE": str(size)}
    for rank in map(str, range(size)):
        yield [*PYTHON, *program], shared | {"RANK": rank, "LOCAL_RANK": rank}


def _on_nodes(program: list[str], nodes: int) -> Iterator[Command]:
    """The `srun` command that starts ranks on all nodes. This node has rank 0."""
    with socket.socket() as probe:
        probe.bind(("", 0))
        endpoint = f"{socket.gethostname()}:{probe.getsockname()[1]}"
    tasks = [f"--nodes={nodes}", f"--ntasks={nodes}", "--ntasks-per-node=1"]
    tasks += [f"--cpus-per-task={n}"] if (n := os.environ.get("SLURM_CPUS_PER_TASK")) else []
    options = ["--overlap", "--kill-on-bad-exit", "--export=ALL"]
    yield ["srun", *tasks, *options, *PYTHON, __name__, endpoint, str(nodes), *program], {}


def _ending(status: int) -> Message:
    if status == -signal.SIGKILL:
        return "it was killed, perhaps for want of memory."
    return f"it ended with {f'status {status}' if status > 0 else signal.strsignal(-status)}."


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(STOP_WITHIN)
    except subprocess.TimeoutExpired:
        process.kill()


def _lines(output: int, processes: Sequence[subprocess.Popen[bytes]]) -> Iterator[str]:
    """What the processes write, until one has failed or all have ended."""
    rest = b""
    while True:
        statuses = [process.poll() for process in processes]
        while select.select([output], [], [], LOOK_EVERY)[0]:
            *lines, rest = (rest + os.read(output, 2**16)).split(b"\n")
            yield from (line.decode(errors="replace") for line in lines if line)
        if any(statuses) or None not in statuses:
            return


def _watch(output: int, processes: Sequence[subprocess.Popen[bytes]], report: Report) -> None:
    last = ""
    for line in _lines(output, processes):
        if line.startswith(FAILED):
            raise WerflowError(json.loads(line.removeprefix(FAILED)))
        if line.startswith(PROGRESS):
            report(*json.loads(line.removeprefix(PROGRESS)))
        else:
            print(last := line)
    for rank, process in enumerate(processes):
        if status := process.poll():
            who = f"rank {rank} of {len(processes)}" if len(processes) > 1 else "srun"
            raise WerflowError(f"{who}: {_ending(status)} {last if status > 0 else ''}".strip())


def launch(
    module: str, work: str, devices: Sequence[str], nodes: int, scratch: Path, report: Report
) -> None:
    """Run `python -m module`, which calls `ddp.run_rank`, for each of `devices` on each node."""
    (order := scratch.absolute() / "work").write_text(work, encoding="utf-8")
    program = [module, str(order), *devices]
    local = _on_this_host(program, len(devices), scratch.absolute())
    with ExitStack() as stack:
        output, pipe = os.pipe()
        for end in (output, pipe):
            stack.callback(os.close, end)
        processes = []
        for command, variables in _on_nodes(program, nodes) if nodes > 1 else local:
            environment = {**os.environ, **variables, "PYTHONPATH": python_path()}
            process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=pipe, stderr=pipe, env=environment
            )
            processes.append(stack.enter_context(process))
            stack.callback(_stop, process)
        _watch(output, processes, report)


def _run_node(endpoint: str, nodes: str, module: str, work: str, *devices: str) -> None:
    from torch.distributed.elastic.multiprocessing.errors import ChildFailedError
    from torch.distributed.launcher.api import LaunchConfig, elastic_launch

    config = LaunchConfig(
        min_nodes=int(nodes),
        max_nodes=int(nodes),
        nproc_per_node=len(devices),
        run_id=endpoint.rpartition(":")[2],
        rdzv_backend="static",
        rdzv_endpoint=endpoint,
        rdzv_configs={"rank": int(os.environ["SLURM_NODEID"])},
        max_restarts=0,
    )
    try:
        elastic_launch(config, PYTHON[0])(*PYTHON[1:], module, work, *devices)
    except ChildFailedError as error:
        rank, failure = error.get_first_failure()
        tell(FAILED, f"rank {rank} of {int(nodes) * len(devices)}: {_ending(failure.exitcode)}")
        sys.exit(1)


if __name__ == "__main__":
    _run_node(*sys.argv[1:])
