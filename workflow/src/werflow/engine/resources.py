"""What a job asks of a cluster, from its rule's figures and the size of its step.

The figures are generous guesses, as a model's cost is unknown until it runs. A retry doubles them.
"""

import math
import sys
from collections.abc import Sequence
from typing import NamedTuple

from werflow.engine.step import Step

START_MINUTES = 10
BYTES_PER_UNIT = 2000  # of a step's `size`
MOST_UNITS_HELD = 4_000_000  # steps that read a whole corpus stream it
DAY = 24 * 60  # minutes


class Needs(NamedTuple):
    """What a job asks of a cluster, by Snakemake's names.

    `runtime` is in minutes. Threads, memory and GPUs are for each node.
    """

    threads: int
    mem_mb: int
    runtime: int
    gpu: int
    nodes: int = 1

    def resources(self) -> dict[str, int | str]:
        """The needs as Snakemake's executors read them.

        Slurm deals `gpu` among the nodes as it likes, and `gres` to each. An MPI job is the kind
        that the executor starts once, and leaves to call srun itself.
        """
        asked = {name: getattr(self, name) for name in ONE_NODE}
        if self.nodes > 1:
            asked |= {"gpu": 0, "mpi": "srun", "tasks": self.nodes, "tasks_per_gpu": 0}
            asked |= {"gres": f"gpu:{self.gpu}"} if self.gpu else {}
        return asked


ONE_NODE = ("mem_mb", "runtime", "gpu", "nodes")
SEVERAL_NODES = ("mpi", "tasks", "tasks_per_gpu", "gres")


class Cost(NamedTuple):
    """What a rule's jobs take."""

    mem_mb: int = 1000
    """Memory before any data is read. A job with GPUs takes twice this for each."""
    per_second: int = 5000
    """The units of a step's `size` that one thread handles in a second."""
    per_second_on_gpu: int = 5000
    minutes: int = 20
    """The time of a step that has no size."""


class NodeLimits(NamedTuple):
    """The most that a job can have of one node."""

    threads: int = sys.maxsize
    mem_mb: int = sys.maxsize
    gpus: int = sys.maxsize
    minutes: int = DAY
    """Few clusters refuse a day, so that is the limit where none is known."""


class Offer(NamedTuple):
    """The kinds of node on which a job may run. To ask for more is to be refused, or to wait."""

    kinds: Sequence[NodeLimits] = (NodeLimits(),)
    spans_nodes: bool = False

    @property
    def has_gpus(self) -> bool:
        return any(node.gpus for node in self.kinds)


def _minutes(size: int, cost: Cost, threads: int, gpus: int, nodes: int) -> float:
    return size / (cost.per_second_on_gpu * gpus or cost.per_second * threads) / nodes / 60


def _place(step: Step, cost: Cost, offer: Offer, growth: int) -> tuple[Needs, NodeLimits]:
    """A step's needs without the time, and the kind of node that comes nearest to them."""
    nodes = step.nodes if offer.spans_nodes else 1
    gpus = step.gpus(offer.has_gpus) // nodes
    held = min(step.size, MOST_UNITS_HELD) * BYTES_PER_UNIT // 10**6
    memory = (cost.mem_mb * (2 * gpus or 1) + held * max(gpus, 1)) * growth

    def fit(node: NodeLimits) -> tuple[int, ...]:
        wanted = (gpus, node.gpus), (memory, node.mem_mb), (step.threads, node.threads)
        return *map(min, wanted), node.minutes

    _, memory, threads, _ = fit(node := max(offer.kinds, key=fit))
    return Needs(threads, memory, 0, gpus, nodes), node


def needs(chain: Sequence[Step], cost: Cost, offer: Offer, attempt: int = 1) -> Needs:
    """The needs of one submission: steps of one rule that run one after another."""
    growth = 2 ** (attempt - 1)
    asked, node = _place(max(chain, key=lambda step: step.size), cost, offer, growth)
    work = _minutes(sum(step.size for step in chain), cost, asked.threads, asked.gpu, asked.nodes)
    minutes = (START_MINUTES + math.ceil(work or cost.minutes)) * growth
    return asked._replace(runtime=min(minutes, node.minutes))


def share_of_limit(step: Step, cost: Cost, offer: Offer) -> float:
    """How much of one submission a step fills. A day is the most, as long jobs wait longer."""
    asked, node = _place(step, cost, offer, 1)
    room = max(min(node.minutes, DAY) - START_MINUTES, 1)
    return _minutes(step.size, cost, asked.threads, asked.gpu, asked.nodes) / room
