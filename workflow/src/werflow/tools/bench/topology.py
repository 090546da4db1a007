"""The CPUs that this process may use, and their division among instances or ranks."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from werflow.common.errors import WerflowError
from werflow.common.machine import usable_cpus

SYSTEM = Path("/sys/devices/system/cpu")


@dataclass(frozen=True, order=True)
class Cpu:
    """A logical CPU. Hyper-threads of one core have the same `socket` and `core`."""

    socket: int
    node: int
    core: int
    number: int


def _cpu(root: Path, number: int) -> Cpu:
    folder = root / f"cpu{number}"
    node = next((int(path.name[4:]) for path in folder.glob("node[0-9]*")), 0)
    try:
        socket = int((folder / "topology/physical_package_id").read_text())
        # `core_id` repeats between the dies of one socket, but the first sibling does not.
        core = parse_list((folder / "topology/thread_siblings_list").read_text())[0]
    except (OSError, ValueError, WerflowError):
        return Cpu(0, node, number, number)
    return Cpu(max(socket, 0), node, core, number)


def read(root: Path = SYSTEM, allowed: Iterable[int] | None = None) -> list[Cpu]:
    if allowed is None:
        allowed = usable_cpus()
    return sorted(_cpu(root, number) for number in allowed)


def can_pin() -> bool:
    return hasattr(os, "sched_setaffinity")


def parse_list(text: str) -> list[int]:
    """The CPU numbers in a list as taskset writes it.

    >>> parse_list("0-2, 8")
    [0, 1, 2, 8]
    """
    numbers: set[int] = set()
    for part in text.split(","):
        match = re.fullmatch(r"\s*(\d{1,5})(?:-(\d{1,5}))?\s*", part)
        if not match or int(match[1]) > int(match[2] or match[1]):
            raise WerflowError(f"{text!r} is not a list of CPUs. Write it as in 0-3,8.")
        numbers.update(range(int(match[1]), int(match[2] or match[1]) + 1))
    return sorted(numbers)


def spell(numbers: Iterable[int]) -> str:
    """CPU numbers as a list in taskset's form.

    >>> spell([8, 0, 1, 2])
    '0-2,8'
    """
    known = set(numbers)
    firsts = sorted(number for number in known if number - 1 not in known)
    lasts = sorted(number for number in known if number + 1 not in known)
    return ",".join(str(a) if a == b else f"{a}-{b}" for a, b in zip(firsts, lasts, strict=True))


def one_per_core(cpus: Sequence[Cpu]) -> list[Cpu]:
    return sorted({(cpu.socket, cpu.core): cpu for cpu in reversed(cpus)}.values())


def choose(cpus: Sequence[Cpu], socket: int | None, listed: str | None) -> list[Cpu]:
    """One CPU of each core, unless the CPUs are listed."""
    if socket is not None:
        if socket not in (sockets := {cpu.socket for cpu in cpus}):
            raise WerflowError(f"--socket {socket}: the sockets here are {spell(sockets)}.")
        cpus = [cpu for cpu in cpus if cpu.socket == socket]
    if listed is None:
        return one_per_core(cpus)
    wanted, usable = set(parse_list(listed)), {cpu.number for cpu in cpus}
    if not wanted <= usable:
        raise WerflowError(f"--cpus {listed}: the CPUs that can be used are {spell(usable)}.")
    return [cpu for cpu in cpus if cpu.number in wanted]


def divide(cpus: Sequence[Cpu], copies: int, threads: int | None) -> list[list[int]]:
    """Neighbouring CPUs for each copy, from one NUMA node if all copies can have that."""
    per_copy = threads or max(len(cpus) // copies, 1)
    if per_copy * copies > len(cpus):
        raise WerflowError(
            f"{copies} × {per_copy} threads need {per_copy * copies} CPUs, but there are "
            f"{len(cpus)} ({spell(cpu.number for cpu in cpus)}). Ask for fewer. A core's second "
            "thread counts only if --cpus lists it."
        )
    nodes = dict.fromkeys((cpu.socket, cpu.node) for cpu in cpus)
    local = [
        share
        for node in nodes
        for share in _shares([cpu for cpu in cpus if (cpu.socket, cpu.node) == node], per_copy)
    ]
    return (local if len(local) >= copies else _shares(cpus, per_copy))[:copies]


def _shares(cpus: Sequence[Cpu], per_copy: int) -> list[list[int]]:
    starts = range(0, len(cpus) - per_copy + 1, per_copy)
    return [sorted(cpu.number for cpu in cpus[start : start + per_copy]) for start in starts]
