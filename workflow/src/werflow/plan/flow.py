"""The plan, in the terms of Snakemake's rules.

Snakemake schedules; the plan says what is stale. Each job that the plan wants run is forced, and
the inputs of all others are `ancient`, so that file times start nothing.
"""

import gc
import logging
import logging.handlers
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from snakemake.io import ancient, temp
from snakemake.logging import logger
from snakemake_interface_common.exceptions import WorkflowError

from werflow.config.load import load
from werflow.errors import WerflowError
from werflow.kaldi import install
from werflow.plan import remote, staleness, superseded, tasks
from werflow.plan.build import build
from werflow.plan.code import SOURCE
from werflow.plan.jobs import Job
from werflow.plan.layout import RULES, SUPERSEDED
from werflow.plan.session import Session

FRAMES_PER_JOB = 20  # of Python's stack, as Snakemake follows a chain of jobs


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def _for_the_user() -> Iterator[None]:
    """Snakemake would dress our message in a traceback of the Snakefile."""
    try:
        yield
    except (WerflowError, OSError) as error:
        say(f"Error: {error}")
        sys.exit(1)


def _worth_showing(record: logging.LogRecord) -> bool:
    """Steps report their own progress and failures. Snakemake's log file keeps its records."""
    rule = getattr(record, "rule_name", None)
    routine = record.levelno < logging.WARNING or rule in RULES
    return not routine and "steps/client.py" not in str(record.msg)


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Flow:
    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow
        self._session: Session | None = None
        settings = workflow.config_settings
        with _for_the_user():
            config = load([os.path.relpath(f) for f in settings.configfiles], settings.config)
            self.plan = build(remote.localise(config, workflow.output_settings.dryrun))
        gc.freeze()  # the plan lasts as long as the process
        self._jobs = {job.log: job for job in self.plan.states}
        # Snakemake swallows a RecursionError, and would then call stale results up to date.
        sys.setrecursionlimit(max(sys.getrecursionlimit(), 1000 + FRAMES_PER_JOB * len(self._jobs)))
        asked = workflow.resource_settings.cores or 1
        self._cores = asked if self._on_cluster else min(asked, _usable_cores())
        if self._cores < asked:  # more threads than cores would halve torch's speed
            workflow.register_resource("_cores", self._cores)

    @property
    def _on_cluster(self) -> bool:
        return self._workflow.resource_settings.nodes not in (None, 1)

    @property
    def client(self) -> list[str]:
        """The command that hands a job to the worker."""
        return [sys.executable, "-I", "-S", str(SOURCE / "werflow/steps/client.py")]

    @cached_property
    def _running(self) -> set[Job]:
        """Asked once Snakemake has its DAG object, which knows what the user forces."""
        dag, states = self._workflow.dag, self.plan.states
        rules = {rule.name for rule in dag.forcerules}
        files, targets = set(map(str, dag.forcefiles)), set(map(str, dag.targetfiles))
        forced = {j for j in states if j.rule.name in rules or files & set(j.outputs.values())}
        wanted = {job for job in states if targets & set(job.outputs.values())}
        running = staleness.must_run(states, forced, wanted)
        dag.forcefiles.update(path for job in running for path in job.outputs.values())
        return running

    def _job(self, rule: str, wildcards: Any) -> Job:
        values = dict(wildcards.items())
        if job := self._jobs.get(RULES[rule].log.format_map(values)):
            return job
        raise WorkflowError(f"The config has no {rule} job for {values}.")

    def inputs(self, rule: str) -> Callable[[Any], list[str]]:
        def find(wildcards: Any) -> list[str]:
            job = self._job(rule, wildcards)
            paths = staleness.declared_inputs(job, self._running)
            return paths if job in self._running else [ancient(path) for path in paths]

        return find

    def outputs(self, rule: str) -> dict[str, str]:
        mark = temp if RULES[rule].temporary else str
        return {f"{name}_file": mark(path) for name, path in RULES[rule].outputs.items()}

    def log(self, rule: str) -> str:
        return RULES[rule].log

    def threads(self, rule: str) -> Callable[[Any], int]:
        """A search's experiments share the cores, and so train side by side."""
        config, share = self.plan.config, sys.maxsize
        if config.settings.search and RULES[rule].network and not self._on_cluster:
            share = max(self._cores // len(config.experiments), 1)
        return lambda wildcards: min(self._job(rule, wildcards).threads, share)

    def _ours(self, jobs: Iterable[Any]) -> set[Job]:
        return {self._jobs[str(job.log[0])] for job in jobs if job.rule.name in RULES}

    def start(self) -> None:
        dag = self._workflow.dag
        jobs = self._ours(dag.needrun_jobs())
        with _for_the_user():
            staleness.check_schedule(jobs, self._ours(dag.jobs), self._running, self.plan.states)
            self._session = Session()
            for warning in self.plan.warnings:
                say(f"Warning: {warning}")
            if self._workflow.local_exec:
                self._session.start_worker({job.rule.name for job in jobs})
                self._session.start_monitor()
            wanted = any(map(tasks.needs_kaldi, jobs))
            kaldi = install.locate(self.plan.config.settings.kaldi, say) if wanted else []
            for job in jobs:
                tasks.write_task(job, staleness.declared_inputs(job, self._running), kaldi)
            superseded.move_aside(superseded.stale_results(self._running))
            unwanted = superseded.unwanted_results(self._jobs, self.plan.experiments)
            if superseded.move_aside(unwanted):
                say(f"Results that the config no longer asks for are now in {SUPERSEDED}.")
        shown = self._workflow.output_settings
        for handler in [] if shown.verbose or shown.printshellcmds else logger.handlers:
            if not isinstance(handler, logging.FileHandler | logging.handlers.QueueHandler):
                handler.addFilter(_worth_showing)

    def stop(self) -> None:
        if self._session:
            self._session.close()
