"""What a Slurm cluster's partitions allow, as its own commands tell it."""

import re
import subprocess
import sys
from dataclasses import dataclass, field
from typing import Self

from werflow.engine.resources import NodeLimits, Offer

PARTITIONS = ["scontrol", "show", "partition", "--all", "--oneliner"]
NODES = ["sinfo", "--all", "--noheader", "--exact", "--format=%R %c %m %G"]
_NODE = re.compile(r"^(\S+) (\d+)\S* (\d+)\S* (.*)", re.M)
_GPUS = re.compile(r"\bgpu(?::[^:,(]+)*:(\d+)(?=[,(]|$)")


def minutes(limit: str) -> int:
    """The minutes in a Slurm time limit.

    >>> minutes("2-12:00:00"), minutes("00:30:00"), minutes("UNLIMITED") == sys.maxsize
    (3600, 30, True)
    """
    if not (parts := re.fullmatch(r"(?:(\d+)-)?(\d+):(\d+):\d+", limit)):
        return sys.maxsize
    days, hours, rest = map(int, parts.groups("0"))
    return (days * 24 + hours) * 60 + rest


def _node(threads: int, memory: int, resources: str, limits: dict[str, str]) -> NodeLimits:
    def limit(name: str) -> int:
        return int(value) if (value := limits.get(name, "")).isdigit() else sys.maxsize

    threads = min(threads, limit("MaxCPUsPerNode"))
    memory = min(memory, limit("MaxMemPerNode"), limit("MaxMemPerCPU") * threads)
    gpus = sum(map(int, _GPUS.findall(resources)))
    return NodeLimits(threads, memory, gpus, minutes(limits.get("MaxTime", "")))


@dataclass(frozen=True)
class Cluster:
    """The kinds of node in each Slurm partition."""

    partitions: dict[str, list[NodeLimits]] = field(default_factory=dict)
    default: str | None = None

    @classmethod
    def parse(cls, partitions: str, nodes: str) -> Self:
        rows = (dict(re.findall(r"(\w+)=(\S*)", line)) for line in partitions.splitlines())
        limits = {row["PartitionName"]: row for row in rows if "PartitionName" in row}
        kinds: dict[str, list[NodeLimits]] = {}
        for name, threads, memory, more in _NODE.findall(nodes):
            node = _node(int(threads), int(memory), more, limits.get(name, {}))
            kinds.setdefault(name, []).append(node)
        return cls(kinds, next((n for n, row in limits.items() if row["Default"] == "YES"), None))

    @classmethod
    def ask(cls) -> Self:
        try:
            text = [subprocess.check_output(c, text=True, timeout=60) for c in (PARTITIONS, NODES)]
        except (OSError, subprocess.SubprocessError):  # the first submission will say what is amiss
            return cls()
        return cls.parse(*text)

    def offer(self, partition: str | None) -> Offer:
        """The nodes of a partition, of several with commas between, or with None of all."""
        names = partition.split(",") if partition else self.partitions
        kinds = [node for name in names for node in self.partitions.get(name, ())]
        return Offer(kinds or [NodeLimits()], spans_nodes=True)

    @property
    def with_gpus(self) -> list[str]:
        return [name for name in self.partitions if self.offer(name).has_gpus]
