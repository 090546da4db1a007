"""What a job asks of a cluster, from its rule's figures and the size of its step.

The figures are generous guesses, as a model's cost is unknown until it runs. A retry doubles them.
"""

import math
import re
import subprocess
import sys
from collections.abc import Sequence
from typing import NamedTuple, Self

from werflow.engine.step import Step

START_MINUTES = 10
BYTES_PER_UNIT = 2000  # of a step's `size`
MOST_UNITS_HELD = 4_000_000  # steps that read a whole corpus stream it
LONGEST_CHAIN = 24 * 60  # minutes; a chain that runs out of time resumes


class Needs(NamedTuple):
    """By Snakemake's names. `runtime` is in minutes."""

    threads: int
    mem_mb: int
    runtime: int
    gpu: int


class Cost(NamedTuple):
    """What a rule's jobs take."""

    mem_mb: int = 1000
    """Before the data. A job with GPUs takes twice this for each."""
    per_second: int = 5000
    """Units of `size`, on one thread."""
    per_second_on_gpu: int = 5000
    minutes: int = 20
    """For a step that has no size."""


class Nodes(NamedTuple):
    """The most that one node offers. A job that asked for more would be refused."""

    threads: int = sys.maxsize
    mem_mb: int = sys.maxsize
    gpus: bool = True

    @classmethod
    def from_sinfo(cls, text: str) -> Self:
        """
        >>> Nodes.from_sinfo("32 128000 (null)\\n16 256000 gpu:a100:4(S:0-1)\\n")
        Nodes(threads=32, mem_mb=256000, gpus=True)
        >>> Nodes.from_sinfo("4 7800 (null)\\n").gpus
        False
        """
        if not (rows := re.findall(r"^(\d+)\S* (\d+)\S* (.*)", text, re.M)):
            return cls()
        threads, memory, extras = zip(*rows, strict=True)
        gpus = any(re.search(r"\bgpu\b", each) for each in extras)
        return cls(max(map(int, threads)), max(map(int, memory)), gpus)

    @classmethod
    def of_slurm(cls) -> Self:
        command = ["sinfo", "--noheader", "--exact", "--format=%c %m %G"]
        try:
            return cls.from_sinfo(subprocess.check_output(command, text=True, timeout=60))
        except (OSError, subprocess.SubprocessError):  # the first submission will say what is amiss
            return cls()


def needs(chain: Sequence[Step], cost: Cost, nodes: Nodes, attempt: int = 1) -> Needs:
    """Of steps of one rule that run one after another, as one submission."""
    step, sizes, growth = chain[-1], [each.size for each in chain], 2 ** (attempt - 1)
    gpus, threads = step.gpus(nodes.gpus), min(step.threads, nodes.threads)
    held = min(max(sizes), MOST_UNITS_HELD) * BYTES_PER_UNIT // 10**6
    memory = (cost.mem_mb * (2 * gpus or 1) + held) * growth
    work = sum(sizes) / (cost.per_second_on_gpu * gpus or cost.per_second * threads) / 60
    minutes = (START_MINUTES + math.ceil(work or cost.minutes)) * growth
    longest = LONGEST_CHAIN if len(chain) > 1 else minutes
    return Needs(threads, min(memory, nodes.mem_mb), min(minutes, longest), gpus)
