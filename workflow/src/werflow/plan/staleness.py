"""Which jobs must run, judged from the records beside the outputs and never from file times."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from enum import Enum
from functools import cache
from typing import Any

from werflow.engine.digests import Facts
from werflow.errors import WerflowError
from werflow.files import read_json
from werflow.plan.jobs import Job, Output, Wildcards
from werflow.plan.layout import RECORD_FORMAT, WORK, record_file

Records = Callable[[str], dict[str, Any]]


class State(Enum):
    CURRENT = "current"
    ABSENT = "absent"
    """Not made, or deleted. That matters only if something needs it."""
    WRONG = "wrong"
    """There, but made from something else, or damaged since."""


def read_record(log: str) -> dict[str, Any]:
    """A job's record. Without a readable one, the job has not been done."""
    with suppress(OSError, ValueError):
        record = read_json(record_file(log))
        if isinstance(record, dict) and record.get("format") == RECORD_FORMAT:
            return record
    return {}


def _place(jobs: list[Job], records: Records) -> None:
    """Leave each job where it has been done already; else give it to the first that wants it.

    So adding, reordering or renaming experiments repeats no work.
    """
    owners = {claim.get("owner") for job in jobs for claim in job.claims}
    former = sorted(set(os.listdir(WORK)) - owners) if os.path.isdir(WORK) else []
    former = [name for name in former if not name.startswith(".")]
    for job in jobs:
        options: list[Wildcards] = list(job.claims)
        if not job.rule.published:
            options += [job.claims[0] | {"owner": name} for name in former]
        done = (w for w in options if records(job.rule.log.format_map(w)).get("key") == job.key)
        job.wildcards = next(done, options[0]) if len(options) > 1 else options[0]


def _state(job: Job, record: dict[str, Any], facts: Facts) -> State:
    made = record["outputs"] if record.get("key") == job.key else {}
    state = State.CURRENT
    for name, path in job.outputs.items():
        try:
            size = os.stat(path).st_size
        except OSError:
            state = State.ABSENT
            continue
        if name not in made or size != made[name]["size"]:
            return State.WRONG
        with suppress(WerflowError):
            if job.rule.published and facts.digest(path) != made[name]["digest"]:
                return State.WRONG
    return state


def place_and_inspect(jobs: list[Job], facts: Facts) -> dict[Job, State]:
    records = cache(read_record)
    _place(jobs, records)
    return {job: _state(job, records(job.log), facts) for job in jobs}


def _producers(job: Job) -> Iterable[Output]:
    yield from job.direct
    for bulk in job.bulks:
        yield from bulk.outputs


def must_run(states: dict[Job, State], forced: set[Job], targets: set[Job]) -> set[Job]:
    """`states` has inputs first. What the user has `forced` takes all that follows with it."""
    forced, running = set(forced), set()
    for job, state in states.items():
        if forced and any(output.job in forced for output in _producers(job)):
            forced.add(job)
        wanted = job.rule.published or job in targets
        if job in forced or state is State.WRONG or (state is State.ABSENT and wanted):
            running.add(job)
        elif job.rule.published and any(
            output.job in running and output.job.rule.published for output in job.direct
        ):
            running.add(job)  # it is Snakemake's only way from the target to that result
    for job in reversed(states):
        if job in running:
            running.update(o.job for o in _producers(job) if states[o.job] is State.ABSENT)
    return running


def check_schedule(
    scheduled: set[Job], considered: set[Job], running: set[Job], states: dict[Job, State]
) -> None:
    """Refuse a run in which Snakemake would skip a stale job, or feed one a stale input."""
    needed = {o.job for job in scheduled - running for o in _producers(job)}
    stale = (considered & running) | {job for job in needed if states[job] is not State.CURRENT}
    if skipped := sorted(job.label for job in stale - scheduled):
        raise WerflowError(
            f"Snakemake would leave out {len(skipped)} stale steps, such as {skipped[0]}. Ask for "
            "a result as the target, without --rerun-triggers or --rerun-incomplete."
        )


def declared_inputs(job: Job, running: set[Job]) -> list[str]:
    """The inputs that Snakemake is shown, so that it runs just `running`, in a safe order."""
    outputs = list(job.direct)
    for bulk in job.bulks:
        before = [output.job for output in job.direct if bulk in output.job.bulks]
        if not before or (job in running and running.isdisjoint(before)):
            outputs += bulk.outputs
    if job not in running:
        # Given such an edge, Snakemake would either run this job, or overlook forced ones after it.
        outputs = [output for output in outputs if output.job not in running]
    return list(dict.fromkeys(output.value for output in outputs))
