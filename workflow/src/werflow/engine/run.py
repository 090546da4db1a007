"""What happens around a run's jobs: the lock, their tasks, the helpers, and tidying up."""

import os
from collections.abc import Mapping, Sequence

from werflow.common.errors import WerflowError, suggest
from werflow.common.screen import screen
from werflow.engine import code, links, superseded
from werflow.engine.inputs import Manifest
from werflow.engine.layout import PACKAGES, SUPERSEDED, WORK
from werflow.engine.plan import Plan
from werflow.engine.resources import Needs
from werflow.engine.runner import FOREGROUND_VARIABLE
from werflow.engine.schedule import Schedule
from werflow.engine.session import Session, code_stamps
from werflow.engine.step import Result, Step, inputs_in
from werflow.engine.tasks import task_file

DEBUG_VARIABLE = "WERFLOW_DEBUG"  # a rule and some of its wildcards, as in a job's label


def debugged(plan: Plan) -> list[Step]:
    """The job that `werflow debug` means, if that is the command: the first that fits."""
    if not (words := os.environ.get(DEBUG_VARIABLE, "").split()):
        return []
    steps = [step for step in plan.steps if step.rule == words[0]]
    if not steps:
        known = (step.rule for step in plan.steps)
        raise WerflowError(f"The config has no {words[0]!r} job.{suggest(words[0], known)}")
    for step in steps:
        users = (f"experiment={name}" for name, used in plan.steps_of.items() if step in used)
        if set(words) <= {*repr(step).split(), *users}:
            return [step]
    raise WerflowError(f"No job is {' '.join(words)!r}. One is {plan.label(steps[0])!r}.")


def _modules(steps: Sequence[Step]) -> list[str]:
    """The modules that the worker imports for these steps. A result's step loads its own."""
    kinds = dict.fromkeys(type(step) for step in steps)
    used = [code.of_step(kind) for kind in kinds if not issubclass(kind, Result)]
    held = (source for step in steps for source in inputs_in(getattr(step, "networks", None)))
    used += {source.digest: source for source in held if isinstance(source, Manifest)}.values()
    names = [*(kind.__module__ for kind in kinds), *(n for listed in used for n in listed.read())]
    return [name for name in dict.fromkeys(names) if name.partition(".")[0] in PACKAGES]


class ActiveRun:
    """One run of Snakemake, from taking the lock to tidying up."""

    def __init__(self, deployed: bool) -> None:
        self._deployed = deployed
        self._code = code_stamps()
        self._submitted: list[str] = []

    def lock(self) -> None:
        self._session = Session()

    def start(
        self,
        schedule: Schedule,
        steps: Sequence[Step],
        submitted: Mapping[Step, Needs],
        keep_temporary: bool,
        foreground: Sequence[Step],
    ) -> None:
        """Start the helpers, and write the tasks of `steps`, of which some are `submitted`."""
        self._schedule, plan, session = schedule, schedule.plan, self._session
        schedule.staleness.save()
        schedule.retire_marker()
        if submitted or self._deployed:
            session.snapshot_code(self._code)
        if not self._deployed:
            session.start_worker(_modules([step for step in steps if step not in submitted]))
        if not submitted:
            session.start_monitor()
        for warning in plan.warnings:
            screen.say(f"Warning: {warning}")
        programs = plan.programs(self._deployed) if any(s.starts_programs for s in steps) else []
        for step in steps:
            tasks = schedule.tasks(step, keep_temporary)
            if step in submitted:
                last = tasks[schedule.log(step)]
                last.needs = submitted[step]
                last.declared = [path for _, _, path in schedule.inputs(step, executing=True)]
                self._submitted += tasks
            for log, task in tasks.items():
                task.programs = programs
                task.write(log)
        os.environ[FOREGROUND_VARIABLE] = "".join(map(schedule.log, foreground))
        self._supersede()

    def _supersede(self) -> None:
        """Move stale results aside before any job starts, so a failed run leaves no old number."""
        schedule = self._schedule
        stale = (step for step in schedule.plan.results if not schedule.staleness.done(step))
        superseded.move_aside(path for step in stale for path in schedule.outputs(step).values())
        if superseded.move_aside(superseded.unwanted_results(schedule.plan)):
            screen.say(f"Results that the config no longer asks for are now in {SUPERSEDED}.")

    def open_to_nodes(self, image: str | None) -> bool:
        """Post the lease for a cluster's jobs. Returns whether the run before was killed."""
        self._session.open_to_nodes(image)
        return self._session.follows_a_killed_run

    def stop(self) -> None:
        for log in self._submitted:  # a node leaves them, as its job may be run again
            task_file(log).unlink(missing_ok=True)
        files = {
            name: [
                path
                for step in steps
                if not isinstance(step, Result)
                for path in self._schedule.outputs(step).values()
            ]
            for name, steps in self._schedule.plan.steps_of.items()
        }
        paths = (path.removeprefix(f"{WORK}/") for listed in files.values() for path in listed)
        taken = {"logs", *(path.partition("/")[0] for path in paths)}
        for name, paths_of_one in files.items():
            links.link(name, paths_of_one, taken)
        self._session.close()
