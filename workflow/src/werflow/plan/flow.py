"""The plan, in the terms of Snakemake's rules.

Snakemake schedules; the plan says what is stale. Each job that the plan wants run is forced, and
the inputs of all others are `ancient`, so that file times start nothing.
"""

import gc
import logging
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from snakemake.io import ancient
from snakemake.resources import Resources
from snakemake_interface_common.exceptions import WorkflowError

from werflow.config.load import load
from werflow.errors import WerflowError, lack_of_room
from werflow.kaldi import install
from werflow.machine import usable_cpus
from werflow.plan import messages, remote, resources, staleness, superseded, tasks
from werflow.plan.build import build
from werflow.plan.chains import Chains
from werflow.plan.code import SOURCE
from werflow.plan.jobs import Job
from werflow.plan.layout import RULES, SUPERSEDED, record_file, task_file
from werflow.plan.messages import say
from werflow.plan.nodes import RUN_VARIABLE
from werflow.plan.session import Session, code_stamps, cold_command
from werflow.plan.wiring import Wiring

FRAMES_PER_JOB = 20  # of Python's stack, as Snakemake follows a chain of jobs
IMAGE_VARIABLE = "WERFLOW_IMAGE"


@contextmanager
def _for_the_user() -> Iterator[None]:
    """Snakemake would dress our message in a traceback of the Snakefile."""
    try:
        yield
    except (WerflowError, OSError) as error:
        say(f"Error: {lack_of_room(error) or error}")
        sys.exit(1)


class Flow(Wiring):
    def __init__(self, workflow: Any) -> None:
        super().__init__(workflow)
        logging.raiseExceptions = False  # on a full disk, each line would bring a traceback
        self._session: Session | None = None
        self._submitted: list[Job] = []
        self._code = code_stamps()
        if self._deployed:
            self.image = os.environ.get(IMAGE_VARIABLE) or "werflow.sif"
        settings = workflow.config_settings
        with _for_the_user():
            config = load([os.path.relpath(f) for f in settings.configfiles], settings.config)
            self.plan = build(remote.localise(config, workflow.output_settings.dryrun))
        gc.freeze()  # the plan lasts as long as the process
        self.jobs = self.plan.states
        self._jobs = {job.log: job for job in self.jobs}
        # Snakemake swallows a RecursionError, and would then call stale results up to date.
        sys.setrecursionlimit(max(sys.getrecursionlimit(), 1000 + FRAMES_PER_JOB * len(self._jobs)))
        workflow.localrules(*(name for name, rule in RULES.items() if rule.local))
        asked = workflow.resource_settings.cores or 1
        here = workflow.resource_settings.nodes in (None, 1)  # the executor is not known yet
        self._cores = min(asked, len(usable_cpus())) if here else asked
        if self._cores < asked:  # more threads than cores would halve torch's speed
            workflow.register_resource("_cores", self._cores)

    @property
    def _on_cluster(self) -> bool:
        return not self._workflow.local_exec

    def client(self, wildcards: Any) -> list[str]:
        if self._deployed:
            return cold_command(True, os.environ.get("PYTHONPATH", ""))
        return [sys.executable, "-I", "-S", str(SOURCE / "werflow/steps/client.py")]

    @cached_property
    def _targets(self) -> set[Job]:
        files = set(map(str, self._workflow.dag.targetfiles))
        return {job for job in self.jobs if files & set(job.outputs.values())}

    @cached_property
    def _running(self) -> set[Job]:
        """Asked once Snakemake has its DAG object, which knows what the user forces."""
        dag, states = self._workflow.dag, self.plan.states
        rules, files = {rule.name for rule in dag.forcerules}, set(map(str, dag.forcefiles))
        forced = {j for j in states if j.rule.name in rules or files & set(j.outputs.values())}
        running = staleness.must_run(states, forced, self._targets)
        dag.forcefiles.update(path for job in running for path in job.outputs.values())
        return running

    def _drop_idle_resources(self) -> None:
        """On one machine, only a limited resource matters. The rest would slow a long plan."""
        idle = set(resources.Needs._fields).difference(self._workflow.global_resources)
        for rule in self._workflow.rules:
            if rule.name in RULES:
                kept = {name: each for name, each in rule.resources.items() if name not in idle}
                rule.resources = Resources(kept)

    @cached_property
    def _chains(self) -> Chains:
        # Known only now that the DAG is being built. A cluster's dry run is local, but has `jobs`.
        if not self._on_cluster and self._workflow.resource_settings.nodes in (None, 1):
            self._drop_idle_resources()
        cold = self._on_cluster or (self._deployed and not self._workflow.dryrun)
        return Chains.find(self._running, self._targets) if cold else Chains(self._running)

    def _job(self, rule: str, wildcards: Any) -> Job:
        values = dict(wildcards.items())
        if job := self._jobs.get(RULES[rule].log.format_map(values)):
            return job
        raise WorkflowError(f"The config has no {rule} job for {values}.")

    def inputs(self, rule: str) -> Callable[[Any], list[str]]:
        def find(wildcards: Any) -> list[str]:
            job = self._job(rule, wildcards)
            paths = self._chains.inputs(job)
            return paths if job in self._running else [ancient(path) for path in paths]

        return find

    @cached_property
    def _nodes(self) -> resources.Nodes:
        slurm = self._on_cluster and self._workflow.executor_plugin.name == "slurm"
        return resources.Nodes.of_slurm() if slurm else resources.Nodes()

    def _needs(self, rule: str, wildcards: Any, attempt: int) -> resources.Needs:
        config, nodes = self.plan.config, self._nodes
        if config.settings.search and RULES[rule].network and not self._on_cluster:
            # A search's experiments share the cores, and so train side by side.
            nodes = nodes._replace(threads=max(self._cores // len(config.experiments), 1))
        return resources.needs(self._chains.ending_in(self._job(rule, wildcards)), nodes, attempt)

    def _ours(self, jobs: Iterable[Any]) -> list[list[Job]]:
        """Snakemake's jobs, each as the chain that it stands for."""
        logs = (str(job.log[0]) for job in jobs if job.rule.name in RULES)
        return [self._chains.ending_in(self._jobs[log]) for log in logs]

    def _write_tasks(self, chain: list[Job], kaldi: list[str]) -> None:
        *before, last = chain
        keep = self._workflow.storage_settings.notemp
        for job in before:
            tasks.write_task(job, kaldi, [] if keep else self._chains.spent(job, last=False))
            if self.plan.states[job] is not staleness.State.ABSENT:  # else it would pass for done
                Path(record_file(job.log)).unlink(missing_ok=True)
        more: dict[str, object] = {"before": list(map(tasks.summary, before))}
        if self._on_cluster:
            more["declared"] = self._chains.inputs(last)
            more["needs"] = resources.needs(chain, self._nodes)._asdict()
        tasks.write_task(last, kaldi, [] if keep else self._chains.spent(last, last=True), **more)

    def _open_to_nodes(self, session: Session) -> None:
        workflow = self._workflow
        session.open_to_nodes(self.image)
        workflow.register_envvars(RUN_VARIABLE)
        workflow.config_settings.configfiles = []  # a node's Snakemake would parse them
        if session.follows_a_killed_run:  # an executor would wait for that run's jobs again
            for job in workflow.dag.needrun_jobs():
                workflow.persistence.cleanup(job)

    def _open_session(self, jobs: set[Job]) -> None:
        self._session = session = Session()
        if self._on_cluster or self._deployed:
            session.snapshot_code(self._code)
        if not self._deployed:
            here = (job for job in jobs if job.rule.local or not self._on_cluster)
            session.start_worker({job.rule.name for job in here})
        if self._on_cluster:
            self._submitted = list(jobs)
            self._open_to_nodes(session)
        else:
            session.start_monitor()

    def _kaldi(self, jobs: set[Job]) -> list[str]:
        configured = self.plan.config.settings.kaldi
        in_environment = self._deployed and not install.user_root(configured)
        if in_environment or not any(map(tasks.needs_kaldi, jobs)):
            return []
        return install.locate(configured, say)

    def start(self) -> None:
        dag = self._workflow.dag
        chains = self._ours(dag.needrun_jobs())
        jobs = {job for chain in chains for job in chain}
        considered = {job for chain in self._ours(dag.jobs) for job in chain}
        with _for_the_user():
            staleness.check_schedule(jobs, considered, self._running, self.plan.states)
            self._open_session(jobs)
            for warning in self.plan.warnings:
                say(f"Warning: {warning}")
            kaldi = self._kaldi(jobs)
            for chain in chains:
                self._write_tasks(chain, kaldi)
            superseded.move_aside(superseded.stale_results(self._running))
            unwanted = superseded.unwanted_results(self._jobs, self.plan.experiments)
            if superseded.move_aside(unwanted):
                say(f"Results that the config no longer asks for are now in {SUPERSEDED}.")
        shown = self._workflow.output_settings
        if not shown.verbose and not shown.printshellcmds:
            messages.trim(self._jobs if self._on_cluster else {})

    def stop(self) -> None:
        if self._session:
            for job in self._submitted:  # a node leaves them, as its job may be run again
                Path(task_file(job.log)).unlink(missing_ok=True)
            self._session.close()
