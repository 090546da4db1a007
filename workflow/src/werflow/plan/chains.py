"""Jobs that go as one where a job is dear to start: an epoch's chunks, on a cluster.

Snakemake is shown a chain's last job only, which runs the others first. Its own groups would not
do: it deletes all that a failed group made, and checks groups in time cubic in their jobs.
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Self

from werflow.plan.jobs import Job
from werflow.plan.staleness import declared_inputs


@dataclass(frozen=True)
class Chains:
    running: set[Job]
    previous: dict[Job, Job] = field(default_factory=dict)
    """The job of the same rule whose temporary outputs no other job waits for."""

    @classmethod
    def find(cls, running: set[Job], targets: Collection[Job]) -> Self:
        readers = defaultdict(set)
        for job in running:
            for output in job.direct:
                if output.job.rule.temporary and output.job not in targets:
                    readers[output.job].add(job)
        pairs = ((job, reader) for job, (reader, *more) in readers.items() if not more)
        return cls(running, {reader: job for job, reader in pairs if reader.rule is job.rule})

    def ending_in(self, job: Job) -> list[Job]:
        chain = [job]
        while (earlier := self.previous.get(chain[-1])) and earlier in self.running:
            chain.append(earlier)
        return chain[::-1]

    def _inner(self, job: Job) -> list[str]:
        return list(self.previous[job].outputs.values()) if job in self.previous else []

    def inputs(self, job: Job) -> list[str]:
        """What the chain reads from outside."""
        if job not in self.previous:
            return declared_inputs(job, self.running)
        chain = self.ending_in(job)
        inner = {path for each in chain for path in self._inner(each)}
        paths = (path for each in chain for path in declared_inputs(each, self.running))
        return [path for path in dict.fromkeys(paths) if path not in inner]

    def spent(self, job: Job, last: bool) -> list[str]:
        """The files that are of no more use once `job` is done, and unknown to Snakemake.

        A chain's last job may yet be declared failed, so its input lasts until its reader is done.
        """
        ended = [output.job for output in job.direct if output.job is not self.previous.get(job)]
        return [path for each in (ended if last else [job, *ended]) for path in self._inner(each)]
