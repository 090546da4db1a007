"""The rules where a run starts: each job is a step of the plan, and runs if it is stale."""

import atexit
import logging
import logging.handlers
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, cached_property
from typing import Any

from snakemake.io import IOFile, ancient
from snakemake.logging import logger
from snakemake.settings.enums import RerunTrigger
from snakemake_interface_common.exceptions import WorkflowError

from werflow.common.errors import WerflowError, lack_of_room
from werflow.common.machine import usable_cpus
from werflow.common.screen import screen
from werflow.engine import code, nodes
from werflow.engine.bridge.offers import Offers, local_gpus
from werflow.engine.bridge.rules import Bridge
from werflow.engine.bridge.tuning import keep_one_timer, make_room_for
from werflow.engine.layout import SOURCE
from werflow.engine.messages import Quieter
from werflow.engine.plan import Plan
from werflow.engine.resources import ONE_NODE, Needs, NodeLimits, Offer, needs, share_of_limit
from werflow.engine.run import ActiveRun, debugged
from werflow.engine.schedule import Schedule
from werflow.engine.session import cold_command
from werflow.engine.stages import StageProgress
from werflow.engine.step import Result, Step

IMAGE_VARIABLE = "WERFLOW_IMAGE"
NO_TOUCH = (
    "--touch cannot make {} current: a step counts as done by the content of its data, settings "
    "and code, never by file times. `werflow why` says what changed. Nothing was altered."
)

Planner = Callable[[list[str] | None, dict[str, Any], bool], Plan]
"""From config files (None: the values are all), values over them, and whether it is a dry run."""


@contextmanager
def _for_the_user() -> Iterator[None]:
    """Print an error and exit. Snakemake would add a traceback, or try another rule."""
    try:
        yield
    except (WerflowError, OSError) as error:
        screen.say(f"Error: {lack_of_room(error) or error}")
        sys.exit(1)


class Planned(Bridge):
    """The bridge in the Snakemake that the user started, which has the whole plan."""

    def __init__(self, workflow: Any, rules: Any, config: Any, planner: Planner) -> None:
        super().__init__(workflow, rules)
        logging.raiseExceptions = False  # on a full disk, each line would bring a traceback
        if self._deployed:
            self.image = os.environ.get(IMAGE_VARIABLE) or "werflow.sif"
        self._run, self._offers = ActiveRun(self._deployed), Offers(workflow, rules)
        self._request = cache(self._make_request)
        self._alone = workflow.modifier.is_main_snakefile()  # or else a module
        settings = workflow.config_settings
        files = [os.path.relpath(file) for file in settings.configfiles]
        with _for_the_user():
            if config and config != settings.overwrite_config:  # a user's own Snakefile has set it
                self._plan = planner(None, dict(config), workflow.output_settings.dryrun)
            else:
                self._plan = planner(files, settings.config, workflow.output_settings.dryrun)
            self._steps = {_identity(step): step for step in self._plan.steps}
        if workflow.resource_settings.nodes is None:  # no --jobs, so no cluster
            limited = any(name[0] != "_" for name in workflow.resource_settings.resources)
            self._declared = ONE_NODE if limited or local_gpus() else ()
        elif all(step.nodes == 1 for step in self._plan.steps):
            self._declared = ONE_NODE
        make_room_for(len(self._steps))
        asked = workflow.resource_settings.cores or 1
        self._cores = min(asked, len(usable_cpus())) if self._offers.here else asked
        if self._cores < asked:  # more threads than cores would halve torch's speed
            workflow.register_resource("_cores", self._cores)

    def _client(self) -> list[str]:
        if self._deployed:
            return cold_command(True, os.environ.get("PYTHONPATH", ""))
        return [sys.executable, "-I", "-S", str(SOURCE / "werflow/engine/client.py")]

    @property
    def _executor(self) -> Any:
        """The executor's traits. None where the DAG is only drawn or listed."""
        plugin = self._workflow.executor_plugin
        return plugin and plugin.common_settings

    @cached_property
    def _schedule(self) -> Schedule:
        """Which steps run. It is made as Snakemake starts on its DAG, and knows its executor."""
        workflow, asked, executor = self._workflow, self._workflow.dag_settings, self._executor
        real = executor and not executor.dryrun_exec and not executor.touch_exec
        with _for_the_user():
            if RerunTrigger.MTIME not in asked.rerun_triggers:
                raise WerflowError(
                    "--rerun-triggers must include mtime, or stale steps are missed."
                )
            if real:
                self._run.lock()  # before any record is read
                self._hook("onstart", self._start)
                self._hook("onsuccess", self._run.stop)
                self._hook("onerror", self._run.stop)
        schedule = Schedule(self._plan, self._rule)
        atexit.register(schedule.staleness.save)
        targets = schedule.named(list(map(str, asked.targets)))
        forced = schedule.named(list(map(str, asked.forcerun)))
        forced |= targets if asked.forcetargets else set()
        schedule.force(set(self._plan.steps) if asked.forceall else forced | set(self._debugged))
        if self._offers.on_cluster or (self._deployed and not workflow.dryrun):
            schedule.chain(
                targets, lambda s: share_of_limit(s, self._costs[s.rule], self._offers.to(s.rule))
            )
        unlimited = workflow.global_resources.get("gpu").value is None
        if real and not self._offers.on_cluster and unlimited and local_gpus():
            # A job that waited for a GPU would hold a core, and a CUDA context of its own.
            workflow.register_resource("gpu", local_gpus())
        return schedule

    @cached_property
    def _debugged(self) -> list[Step]:
        with _for_the_user():
            return debugged(self._plan)

    def _hook(self, name: str, ours: Callable[[], None]) -> None:
        """Add a handler before the user's. A Snakefile's own are ignored if it is a module."""
        theirs = self._workflow.globals.get(name)

        def both(log: str) -> None:
            ours()
            if theirs:
                theirs(log=log)

        getattr(self._workflow, name)(both)

    def _step(self, rule: str, at: Any) -> Step:
        wildcards = dict(at.items())
        step = self._steps.get((rule, wildcards.get("key") or frozenset(wildcards.items())))
        if not step or self._schedule.staleness.wildcards(step) != wildcards:
            hint = self._plan.absent.get(rule) or f"The config has no {rule} job for {wildcards}."
            raise WorkflowError(hint)
        return step

    def _inputs(self, rule: str, makers: Mapping[str, str], at: Any) -> dict[str, list[str]]:
        schedule, step = self._schedule, self._step(rule, at)
        runs, shown = schedule.runs(step), dict[str, list[str]]()
        with _for_the_user():
            if runs and self._executor and self._executor.touch_exec:
                raise WerflowError(NO_TOUCH.format(next(iter(schedule.outputs(step).values()))))
            for name, maker, path in schedule.inputs(step, bool(self._executor)):
                if maker.rule not in makers.get(name, "").split("|"):
                    raise WerflowError(f"rule {rule} lacks {maker.rule} in made_by({name}=...).")
                fresh = runs and schedule.runs(maker)
                shown.setdefault(name, []).append(path if fresh else ancient(path))
        if self._executor and len(self._workflow.dag_settings.rerun_triggers) > 1:
            # Without our profile, Snakemake would rerun a job for showing other inputs once done.
            for path in schedule.outputs(step).values():
                self._workflow.persistence.cleanup_metadata(
                    IOFile(path, rule=getattr(self._rules, rule).rule)
                )
        return shown | {"changed": schedule.marker(step) if runs else []}

    def _files(self, kind: type[Step] | None) -> list[str]:
        steps = [s for s in self._plan.results if isinstance(s, kind)] if kind else self._debugged
        return [path for step in steps for path in self._schedule.outputs(step).values()]

    def _needs(self, rule: str, at: Any, attempt: int) -> Needs:
        return self._request(self._step(rule, at), attempt)

    def _make_request(self, step: Step, attempt: int) -> Needs:
        offer = self._offers.to(step.rule)
        shares_cores = self._plan.side_by_side > 1 and not self._offers.on_cluster
        if shares_cores and code.loads_torch(type(step)):
            offer = Offer([NodeLimits(threads=max(self._cores // self._plan.side_by_side, 1))])
        return needs(self._schedule.chains.ending_in(step), self._costs[step.rule], offer, attempt)

    def _start(self) -> None:
        workflow, schedule = self._workflow, self._schedule
        jobs = [job for job in workflow.dag.needrun_jobs() if job.rule.name in self._ours]
        steps = {self._step(self._ours[job.rule.name], job.wildcards): job for job in jobs}
        submitted = {
            step: self._needs(step.rule, job.wildcards, 1)
            for step, job in steps.items()
            if self._offers.on_cluster and not job.is_local
        }
        self._offers.warn_of_idle_gpus(submitted)
        keep_one_timer(workflow.scheduler)
        with _for_the_user():
            keep = workflow.storage_settings.notemp
            self._run.start(schedule, list(steps), submitted, keep, self._debugged)
            if self._offers.on_cluster:
                self._open_to_nodes()
        if not self._offers.on_cluster:  # there, Snakemake's own count of jobs is shown
            silent = {job.jobid: step.rule for step, job in steps.items() if not step.counts_down}
            logger.addFilter(StageProgress(silent))
        if not workflow.output_settings.verbose and not workflow.output_settings.printshellcmds:
            labels = {schedule.log(step): self._plan.label(step) for step in submitted}
            for handler in logger.handlers:  # Snakemake's log file keeps every message
                if not isinstance(handler, logging.FileHandler | logging.handlers.QueueHandler):
                    handler.addFilter(Quieter(self._ours, labels))

    def _open_to_nodes(self) -> None:
        workflow = self._workflow
        if self._run.open_to_nodes(self.image):  # an executor would wait for a killed run's jobs
            for job in workflow.dag.needrun_jobs():
                workflow.persistence.cleanup(job)
        workflow.register_envvars(nodes.RUN_VARIABLE)
        if self._alone:
            workflow.config_settings.configfiles = []  # a node's Snakemake would parse them


def _identity(step: Step) -> tuple[str, object]:
    """What identifies a step among its rule's jobs: its key, or a result's wildcards."""
    if isinstance(step, Result):
        return step.rule, frozenset((name, str(value)) for name, value in step.at.items())
    return step.rule, step.key
