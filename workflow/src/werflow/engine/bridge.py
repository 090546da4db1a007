"""The one module that touches Snakemake. It gives the rules their inputs, resources and command."""

import atexit
import gc
import inspect
import logging
import logging.handlers
import os
import shlex
import sys
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, cached_property
from importlib import metadata
from typing import Any

from snakemake.io import IOFile, ancient, is_flagged, unpack
from snakemake.logging import logger
from snakemake.settings.enums import RerunTrigger
from snakemake_interface_common.exceptions import WorkflowError

from werflow.common.errors import WerflowError, lack_of_room
from werflow.common.machine import usable_cpus
from werflow.common.screen import screen
from werflow.engine import code, nodes
from werflow.engine.layout import SOURCE
from werflow.engine.messages import Quieter
from werflow.engine.plan import Plan
from werflow.engine.resources import (
    ONE_NODE,
    SEVERAL_NODES,
    Cost,
    Needs,
    Node,
    Offer,
    needs,
    share_of_limit,
)
from werflow.engine.run import Run, debugged
from werflow.engine.schedule import Rule, Schedule
from werflow.engine.session import cold_command
from werflow.engine.slurm import Cluster
from werflow.engine.stages import StageProgress
from werflow.engine.step import Result, Step
from werflow.engine.tasks import Task
from werflow.monitor.nvml import visible_gpus

FRAMES_PER_JOB = 20  # of Python's stack, as Snakemake follows a chain of jobs
IMAGE_VARIABLE = "WERFLOW_IMAGE"
NO_TOUCH = (
    "--touch cannot make {} current: a step counts as done by the content of its data, settings "
    "and code, never by file times. `werflow why` says what changed. Nothing was altered."
)

Planner = Callable[[list[str] | None, dict[str, Any], bool], Plan]
"""From config files (None: the values are all), values over them, and whether it is a dry run."""


@contextmanager
def _for_the_user() -> Iterator[None]:
    """Snakemake would dress our message in a traceback, or take it for a rule that does not fit."""
    try:
        yield
    except (WerflowError, OSError) as error:
        screen.say(f"Error: {lack_of_room(error) or error}")
        sys.exit(1)


@cache
def _local_gpus() -> int:
    return 0 if metadata.version("torch").endswith("+cpu") else visible_gpus()


def _signed(function: Any) -> Any:
    """Snakemake asks for a function's signature several times a job: a tenth of a dry run."""
    function.__signature__ = inspect.signature(function)
    return function


def _keep_one_timer(scheduler: Any) -> None:
    """Snakemake sets a timer whenever it wakes to jobs that wait, and each timer wakes it.

    So every job that ends would add a wake-up a second, and a few hundred would take half a core.
    """
    set_timer, due = getattr(scheduler, "_schedule_reevalutation", None), 0.0

    def unless_set(delay: float) -> None:
        nonlocal due
        if set_timer and (now := time.monotonic()) >= due:
            due = now + delay
            set_timer(delay)

    scheduler._schedule_reevalutation = unless_set


class Bridge(ABC):
    """What the rules ask for, alike where a run starts and on a cluster's node."""

    image: str | None = None
    """The container for `--sdm apptainer`."""
    _declared: tuple[str, ...] = ONE_NODE + SEVERAL_NODES
    """The resources that can matter. Each one that a rule declares slows a dry run."""

    def __init__(self, workflow: Any, rules: Any) -> None:
        self._workflow, self._rules = workflow, rules
        self._kinds: list[type[Step]] = []
        self._costs: dict[str, Cost] = defaultdict(Cost)
        self._rule = cache(self._read_rule)
        methods = workflow.deployment_settings.deployment_method
        self._deployed = any(method.name in ("CONDA", "APPTAINER") for method in methods)

    @abstractmethod
    def _client(self) -> list[str]: ...

    @abstractmethod
    def _inputs(self, rule: str, makers: Mapping[str, str], at: Any) -> dict[str, list[str]]: ...

    @abstractmethod
    def _needs(self, rule: str, at: Any, attempt: int) -> Needs: ...

    def _read_rule(self, name: str) -> Rule:
        proxy = getattr(self._rules, name)
        outputs = {name: str(path) for name, path in proxy.output.items()}
        temporary = any(is_flagged(path, "temp") for path in proxy.rule.output)
        return Rule(proxy.rule.name, outputs, str(proxy.log[0]), temporary)

    @cached_property
    def _ours(self) -> dict[str, str]:
        """Our rules' own names, by those that `use rule` may have given them."""
        return {self._rule(kind.rule).name: kind.rule for kind in self._kinds}

    @property
    def command(self) -> str:
        """Every rule's shell command. The job finds its step beside its log."""
        words = shlex.join(self._client()).replace("{", "{{").replace("}", "}}")
        return f"exec {words} {{log:q}} {{threads}}"

    def made_by(self, kind: type[Step], **makers: str) -> Any:
        """A rule's inputs: each field of its step that reads other rules' files, and those rules.

        Any other is refused, so the edges that a reader sees cannot drift from the real ones.
        """
        self._kinds.append(kind)
        return unpack(_signed(lambda wildcards: self._inputs(kind.rule, makers, wildcards)))

    @property
    def threads(self) -> Callable[..., int]:
        return _signed(
            lambda wildcards, rulename: self._needs(self._ours[rulename], wildcards, 1).threads
        )

    def resources(self, spans_nodes: bool = False, **figures: int) -> dict[str, Callable[..., Any]]:
        """`mem_mb`, `runtime`, `gpu` and `nodes`, from the fields of a `Cost`."""
        self._costs[self._kinds[-1].rule] = Cost(**figures)

        def need(name: str) -> Callable[..., int | str | None]:
            return lambda wildcards, rulename, attempt: (
                self._needs(self._ours[rulename], wildcards, attempt).resources().get(name)
            )

        names = ONE_NODE + SEVERAL_NODES * spans_nodes
        return {name: _signed(need(name)) for name in names if name in self._declared}

    def files_of(self, kind: type[Step]) -> Callable[[Any], list[str]]:
        """An input function for all that a rule makes."""
        return lambda wildcards: self._files(kind)

    def debugged(self, wildcards: Any) -> list[str]:
        return self._files(None)

    def _files(self, kind: type[Step] | None) -> list[str]:
        return []


class OnNode(Bridge):
    """The workflow as Snakemake parses it again on a cluster's node, to run one submission.

    It knows the job by its task file alone, since config and corpus may have changed.
    """

    def __init__(self, workflow: Any, rules: Any) -> None:
        super().__init__(workflow, rules)
        # Now, before Snakemake deletes outputs that may by now be another run's.
        self._lease = nodes.join_the_run()
        self.image = self._lease["image"]

    def _client(self) -> list[str]:
        return [*cold_command(self._deployed, self._lease["python_path"] or ""), "--node"]

    def _task(self, rule: str, at: Any) -> Task:
        return Task.read(self._rule(rule).log.format_map(dict(at.items())))

    def _needs(self, rule: str, at: Any, attempt: int) -> Needs:
        return self._task(rule, at).needs or Needs(1, 0, 0, 0)

    def _inputs(self, rule: str, makers: Mapping[str, str], at: Any) -> dict[str, list[str]]:
        """There are some only under the user's own `--groups`."""
        made_here = {
            path.format_map(job.wildcards_dict)
            for job in self._workflow.dag_settings.target_jobs
            if job.rulename in self._ours
            for path in self._rule(self._ours[job.rulename]).outputs.values()
        }
        return {"declared": [path for path in self._task(rule, at).declared if path in made_here]}


class Planned(Bridge):
    """Where the user typed the command."""

    def __init__(self, workflow: Any, rules: Any, config: Any, planner: Planner) -> None:
        super().__init__(workflow, rules)
        logging.raiseExceptions = False  # on a full disk, each line would bring a traceback
        if self._deployed:
            self.image = os.environ.get(IMAGE_VARIABLE) or "werflow.sif"
        self._run, self._offer = Run(self._deployed), cache(self._offer_to)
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
            self._declared = ONE_NODE if limited or _local_gpus() else ()
        elif all(step.nodes == 1 for step in self._plan.steps):
            self._declared = ONE_NODE
        gc.freeze()  # the plan lasts as long as the process
        gc.set_threshold(50_000)  # and so does the DAG
        # Snakemake swallows a RecursionError, and would then call stale results up to date.
        depth = 1000 + FRAMES_PER_JOB * len(self._steps)
        sys.setrecursionlimit(max(sys.getrecursionlimit(), depth))
        asked = workflow.resource_settings.cores or 1
        self._here = workflow.resource_settings.nodes in (None, 1)  # the executor is not known yet
        self._cores = min(asked, len(usable_cpus())) if self._here else asked
        if self._cores < asked:  # more threads than cores would halve torch's speed
            workflow.register_resource("_cores", self._cores)

    def _client(self) -> list[str]:
        if self._deployed:
            return cold_command(True, os.environ.get("PYTHONPATH", ""))
        return [sys.executable, "-I", "-S", str(SOURCE / "werflow/engine/client.py")]

    @property
    def _executor(self) -> Any:
        """Its traits. None where the DAG is only drawn or listed."""
        plugin = self._workflow.executor_plugin
        return plugin and plugin.common_settings

    @property
    def _on_cluster(self) -> bool:
        return bool(self._executor) and not self._workflow.local_exec

    @cached_property
    def _schedule(self) -> Schedule:
        """Made as Snakemake starts on its DAG, when it is known whether jobs will run."""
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
        if self._on_cluster or (self._deployed and not workflow.dryrun):
            schedule.chain(
                targets, lambda s: share_of_limit(s, self._costs[s.rule], self._offer(s.rule))
            )
        unlimited = workflow.global_resources.get("gpu").value is None
        if real and not self._on_cluster and unlimited and _local_gpus():
            # A job that waited for a GPU would hold a core, and a CUDA context of its own.
            workflow.register_resource("gpu", _local_gpus())
        return schedule

    @cached_property
    def _debugged(self) -> list[Step]:
        with _for_the_user():
            return debugged(self._plan)

    def _hook(self, name: str, ours: Callable[[], None]) -> None:
        """Not in the Snakefile, whose handlers Snakemake ignores if it is loaded as a module."""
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

    @cached_property
    def _slurm(self) -> Cluster | None:
        if self._on_cluster:
            return Cluster.ask() if self._workflow.executor_plugin.name == "slurm" else None
        # A dry run is not told the executor, only that jobs would be submitted.
        found = Cluster.ask() if self._workflow.dryrun and not self._here else None
        return found if found and found.partitions else None

    def _partition(self, rule: str, default: str | None) -> str | None:
        """None if that is not known before a job is submitted."""
        given = getattr(self._rules, rule).rule.resources.get("slurm_partition")
        if given.raw is not None or given.is_evaluable():
            return None if given.raw is None else str(given.raw).strip("'\"")
        chooses = getattr(self._workflow.executor_settings, "partition_config", None)
        return None if chooses or os.environ.get("SNAKEMAKE_SLURM_PARTITIONS") else default

    def _offer_to(self, rule: str) -> Offer:
        slurm = self._slurm
        return slurm.offer(self._partition(rule, slurm.default)) if slurm else Offer()

    def _needs(self, rule: str, at: Any, attempt: int) -> Needs:
        return self._request(self._step(rule, at), attempt)

    def _make_request(self, step: Step, attempt: int) -> Needs:
        offer = self._offer(step.rule)
        if self._plan.side_by_side > 1 and code.loads_torch(type(step)) and not self._on_cluster:
            offer = Offer([Node(threads=max(self._cores // self._plan.side_by_side, 1))])
        return needs(self._schedule.chains.ending_in(step), self._costs[step.rule], offer, attempt)

    def _warn_of_idle_gpus(self, submitted: Iterable[Step]) -> None:
        rules = {s.rule for s in submitted if s.gpus(True) and not self._offer(s.rule).has_gpus}
        if rules and self._slurm and (others := self._slurm.with_gpus):
            screen.say(
                f"Warning: the partition of {', '.join(sorted(rules))} has no GPUs. For one that "
                f"has, add --set-resources RULE:slurm_partition={others[0]} for each."
            )

    def _start(self) -> None:
        workflow, schedule = self._workflow, self._schedule
        jobs = [job for job in workflow.dag.needrun_jobs() if job.rule.name in self._ours]
        steps = {self._step(self._ours[job.rule.name], job.wildcards): job for job in jobs}
        submitted = {
            step: self._needs(step.rule, job.wildcards, 1)
            for step, job in steps.items()
            if self._on_cluster and not job.is_local
        }
        self._warn_of_idle_gpus(submitted)
        _keep_one_timer(workflow.scheduler)
        with _for_the_user():
            keep = workflow.storage_settings.notemp
            self._run.start(schedule, list(steps), submitted, keep, self._debugged)
            if self._on_cluster:
                self._open_to_nodes()
        if not self._on_cluster:  # there, Snakemake's own count of jobs is shown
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
    """What a rule's wildcards tell of a step."""
    if isinstance(step, Result):
        return step.rule, frozenset((name, str(value)) for name, value in step.at.items())
    return step.rule, step.key


def connect(workflow: Any, rules: Any, config: Any, planner: Planner) -> Bridge:
    if workflow.remote_exec:
        return OnNode(workflow, rules)
    return Planned(workflow, rules, config, planner)
