"""Batching short jobs into one submission where a job is slow to start: a cluster, a container.

Snakemake is shown a chain's last job only, which runs the others first. Its own groups would not
do: it deletes all that a failed group made, and checks groups in time cubic in their jobs.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Self

from werflow.engine.step import Step


@dataclass(frozen=True)
class Chains:
    """Runs of steps of one rule, each feeding only the next, that go in one submission."""

    runs: Callable[[Step], bool]
    previous: dict[Step, Step] = field(default_factory=dict)
    """The step of the same rule whose temporary outputs nothing else waits for."""

    @classmethod
    def find(
        cls,
        steps: Iterable[Step],
        runs: Callable[[Step], bool],
        temporary: Callable[[Step], bool],
        share: Callable[[Step], float] = lambda step: 0,
    ) -> Self:
        """The chains among `steps`, which come inputs first.

        A chain ends before its steps' shares add up to over 1.
        """
        readers = defaultdict(set)
        for step in steps:
            for maker in filter(temporary, step.makers):
                readers[maker].add(step)
        previous, filled = {}, dict[Step, float]()
        for step, (reader, *more) in readers.items():
            if not more and reader.rule == step.rule:
                together = (filled.get(step) or share(step)) + share(reader)
                if together <= 1:
                    previous[reader], filled[reader] = step, together
        return cls(runs, previous)

    def ending_in(self, step: Step) -> list[Step]:
        chain = [step]
        while (earlier := self.previous.get(chain[-1])) and self.runs(earlier):
            chain.append(earlier)
        return chain[::-1]

    def spent(self, step: Step, last: bool) -> list[Step]:
        """The steps whose outputs, unknown to Snakemake, can be deleted once `step` is done.

        A chain's last job may yet be declared failed, so its input lasts until its reader is done.
        """
        ended = [maker for maker in step.makers if maker != self.previous.get(step)]
        readers = ended if last else [step, *ended]
        return [self.previous[reader] for reader in readers if reader in self.previous]
