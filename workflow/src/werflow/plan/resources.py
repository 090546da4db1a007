"""What a job asks of a cluster, from its rule's kind and the speech that it handles.

The figures are generous guesses, as a model's cost is unknown until it runs. A retry doubles them.
"""

import math
import re
import subprocess
import sys
from collections.abc import Sequence
from typing import NamedTuple, Self

from werflow.plan.jobs import Job

START_MINUTES = 10
BYTES_PER_FRAME = 2000
MOST_FRAMES_HELD = 4_000_000  # steps that read a whole corpus stream it
LONGEST_CHAIN = 24 * 60  # minutes; a chain that runs out of time resumes


class Needs(NamedTuple):
    """By Snakemake's names. `runtime` is in minutes."""

    threads: int
    mem_mb: int
    runtime: int
    gpu: int


class Cost(NamedTuple):
    mem_mb: int
    frames_per_second: int
    """On one thread, or one GPU."""
    unsized_minutes: int = 0
    """For a job whose size is not told in frames."""


PLAIN = Cost(1000, 5000, 20)
KALDI = Cost(4000, 100)
KALDI_GRAPH = Cost(8000, 100, 110)
NETWORK_ON_CPU = Cost(3000, 200)
NETWORK_ON_GPU = Cost(6000, 5000)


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


def _gpus(job: Job, nodes: Nodes) -> int:
    device = job.settings.get("device") if job.rule.network else None
    wanted = device == "cuda" or (device == "auto" and nodes.gpus)
    return job.settings.get("devices", 1) if wanted else 0


def _cost(job: Job, gpus: int) -> Cost:
    if job.rule.network:
        return NETWORK_ON_GPU if gpus else NETWORK_ON_CPU
    if job.rule.kaldi and not job.rule.local:
        return KALDI if job.frames else KALDI_GRAPH
    return PLAIN


def needs(chain: Sequence[Job], nodes: Nodes, attempt: int = 1) -> Needs:
    """Of jobs of one rule that run one after another, as one submission."""
    job, growth = chain[-1], 2 ** (attempt - 1)
    gpus, threads = _gpus(job, nodes), min(job.threads, nodes.threads)
    cost, frames = _cost(job, gpus), [each.frames for each in chain]
    held = min(max(frames), MOST_FRAMES_HELD) * BYTES_PER_FRAME // 10**6
    memory = (cost.mem_mb * max(gpus, 1) + held) * growth
    work = sum(frames) / (cost.frames_per_second * (gpus or threads)) / 60
    minutes = (START_MINUTES + math.ceil(work or cost.unsized_minutes)) * growth
    longest = LONGEST_CHAIN if len(chain) > 1 else minutes
    return Needs(threads, min(memory, nodes.mem_mb), min(minutes, longest), gpus)
