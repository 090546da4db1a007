"""What Snakemake is shown of each step, so that it runs the stale ones and no others.

1. A key is in the path of every file in `work/`, so a stale one is a missing one.
2. A step that is done shows no inputs. One that is not shows those that are done as ancient.
3. A step that is not done, but whose outputs exist, shows a marker that is newer than they are.
"""

import os
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from werflow.engine.chains import Chains
from werflow.engine.inputs import Bulk, File
from werflow.engine.layout import CACHE
from werflow.engine.plan import Plan
from werflow.engine.staleness import Staleness, with_followers
from werflow.engine.step import Result, Step
from werflow.engine.tasks import Sender, Task

MARKER = str(CACHE / "changed")  # a folder, since Snakemake would compare a file's checksum


@dataclass(frozen=True)
class Rule:
    """What a rule says of its files."""

    name: str
    """Its name as the user knows it, who may have loaded it under another."""
    outputs: Mapping[str, str]
    log: str
    temporary: bool


class Schedule:
    """For each step of a plan: whether it runs, and the files that Snakemake is shown."""

    def __init__(self, plan: Plan, rule: Callable[[str], Rule]) -> None:
        self.plan, self._rule, self.staleness = plan, rule, Staleness()
        self.outputs = cache(self._outputs)
        self.runs = cache(self._runs)
        self.chains = Chains(self.runs)
        self._forced: set[Step] = set()
        self._sender = Sender(self.outputs)
        self._marked = 0.0

    def _outputs(self, step: Step) -> dict[str, str]:
        wildcards, patterns = self.staleness.wildcards(step), self._rule(step.rule).outputs
        return {name: pattern.format_map(wildcards) for name, pattern in patterns.items()}

    def log(self, step: Step) -> str:
        return self._rule(step.rule).log.format_map(self.staleness.wildcards(step))

    def named(self, names: Collection[str]) -> set[Step]:
        """The steps that a command line means by these rules and files."""
        files = {os.path.relpath(name) for name in names if os.sep in name}
        keyed = " ".join(files)
        return {
            step
            for step in (self.plan.steps if names else ())
            if self._rule(step.rule).name in names
            or (
                (isinstance(step, Result) or step.key in keyed)
                and not files.isdisjoint(self.outputs(step).values())
            )
        }

    def force(self, steps: set[Step]) -> None:
        self._forced = with_followers(steps, self.plan.steps)

    def chain(self, targets: Collection[Step], share: Callable[[Step], float]) -> None:
        def temporary(step: Step) -> bool:
            return self._rule(step.rule).temporary and step not in targets

        self.chains = Chains.find(self.plan.steps, self.runs, temporary, share)

    def _runs(self, step: Step) -> bool:
        """Whether the step would run, if Snakemake comes to need it."""
        record = self.staleness.record(step)
        if step in self._forced or not record or not self.staleness.done(step):
            return True
        return {name: output.path for name, output in record.outputs.items()} != self.outputs(step)

    def _read_by(self, step: Step, covers: Callable[[Step], bool]) -> Iterator[tuple[str, File]]:
        for name, inputs in step.waits_for.items():
            for source in inputs:
                if not isinstance(source, Bulk):
                    yield name, source
                elif not any(source in maker.bulks and covers(maker) for maker in step.makers):
                    yield from ((name, file) for file in source.files)

    def inputs(self, step: Step, executing: bool) -> list[tuple[str, Step, str]]:
        """Each input's field, maker and path.

        A done step has them only if the DAG is just drawn.
        """
        if not self.runs(step):
            read = [] if executing else list(self._read_by(step, lambda _: True))
        else:
            read = [
                (name, file)
                for link in self.chains.ending_in(step)
                for name, file in self._read_by(link, self.runs)
                if file.maker != self.chains.previous.get(link)
            ]
        edges = ((n, f.maker, self.outputs(f.maker)[f.output]) for n, f in read if f.maker)
        return list(dict.fromkeys(edges))

    def marker(self, step: Step) -> list[str]:
        """The extra input that makes Snakemake see a step's outputs as stale, if it needs one.

        A missing result has it too, for the sake of a user's rule that read the old one.
        """
        times = [time.time()] if isinstance(step, Result) else []
        for path in self.outputs(step).values():
            with suppress(OSError):
                times.append(max(os.stat(path).st_mtime + 1, time.time()))
        if times and max(times) > self._marked:
            self._marked = max(times)
            os.makedirs(MARKER, exist_ok=True)
            os.utime(MARKER, (self._marked, self._marked))
        return [MARKER] if times else []

    def retire_marker(self) -> None:
        """Make the marker old again, since Snakemake refuses an output older than an input."""
        with suppress(OSError):
            os.utime(MARKER, (1, 1))

    def tasks(self, last: Step, keep_temporary: bool) -> dict[str, Task]:
        """The tasks of the chain that ends in `last`, by log."""
        tasks: dict[str, Task] = {}
        for step in self.chains.ending_in(last):
            task = self._sender.task(step, self.plan.label(step), self.staleness.wildcards(step))
            for spent in () if keep_temporary else self.chains.spent(step, step == last):
                task.spent += self.outputs(spent).values()
            if step == last:
                task.before = list(tasks)
            else:  # else a damaged or forced one would pass for done
                Path(step.record).unlink(missing_ok=True)
            tasks[self.log(step)] = task
        return tasks
