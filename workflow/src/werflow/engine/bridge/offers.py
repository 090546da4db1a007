"""Where Snakemake will run jobs, and what is on offer there."""

import os
from collections.abc import Iterable
from functools import cache, cached_property
from importlib import metadata
from typing import Any

from werflow.common.screen import screen
from werflow.engine.resources import Offer
from werflow.engine.slurm import Cluster
from werflow.engine.step import Step
from werflow.monitor.nvml import visible_gpus


@cache
def local_gpus() -> int:
    """How many of this machine's GPUs jobs can use."""
    return 0 if metadata.version("torch").endswith("+cpu") else visible_gpus()


class Offers:
    """The nodes that each rule's jobs may get: its Slurm partition's, where those are known."""

    def __init__(self, workflow: Any, rules: Any) -> None:
        self._workflow, self._rules = workflow, rules
        self.to = cache(self._offer_to)
        self.here = workflow.resource_settings.nodes in (None, 1)
        """Whether jobs run on this machine, as far as that shows before the executor is known."""

    @property
    def on_cluster(self) -> bool:
        return bool(self._workflow.executor_plugin) and not self._workflow.local_exec

    @cached_property
    def _slurm(self) -> Cluster | None:
        if self.on_cluster:
            return Cluster.ask() if self._workflow.executor_plugin.name == "slurm" else None
        # A dry run is not told the executor, only that jobs would be submitted.
        cluster = Cluster.ask() if self._workflow.dryrun and not self.here else None
        return cluster if cluster and cluster.partitions else None

    def _partition(self, rule: str, default: str | None) -> str | None:
        """A rule's Slurm partition. None if it is not known before a job is submitted."""
        given = getattr(self._rules, rule).rule.resources.get("slurm_partition")
        if given.raw is not None or given.is_evaluable():
            return None if given.raw is None else str(given.raw).strip("'\"")
        chooses = getattr(self._workflow.executor_settings, "partition_config", None)
        return None if chooses or os.environ.get("SNAKEMAKE_SLURM_PARTITIONS") else default

    def _offer_to(self, rule: str) -> Offer:
        slurm = self._slurm
        return slurm.offer(self._partition(rule, slurm.default)) if slurm else Offer()

    def warn_of_idle_gpus(self, submitted: Iterable[Step]) -> None:
        rules = {s.rule for s in submitted if s.gpus(True) and not self.to(s.rule).has_gpus}
        if rules and self._slurm and (others := self._slurm.with_gpus):
            screen.say(
                f"Warning: the partition of {', '.join(sorted(rules))} has no GPUs. For one that "
                f"has, add --set-resources RULE:slurm_partition={others[0]} for each."
            )
