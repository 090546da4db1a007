"""Which of Snakemake's messages reach the terminal. Its log file keeps them all."""

import logging
import logging.handlers
import re
import sys
from collections.abc import Mapping
from functools import partial

from snakemake.logging import logger

from werflow.plan.jobs import Job
from werflow.plan.layout import RULES

_OUR_COMMANDS = ("steps/client.py", "werflow.steps.cold")
_PADDING = re.compile(r"(sbatch call:|Detailed failure reason|For further error details).*", re.S)


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def _tell_failure(job: Job, record: logging.LogRecord) -> None:
    """A job that was refused, cancelled or killed cannot speak for itself."""
    cause = _PADDING.sub("", getattr(record, "rule_msg", None) or "").strip()
    number = getattr(record, "aux", {}).get("external_jobid")
    logs = "".join(f"\nThe cluster's log: {log}" for log in getattr(record, "log", [])[1:])
    name = f"Job {number}" if number else "A job"
    say(f"{name} failed on the cluster: {job.label}. {cause}".strip() + logs)


def _worth_showing(submitted: Mapping[str, Job], record: logging.LogRecord) -> bool:
    """Steps report their own progress and failures."""
    event, text = str(getattr(record, "event", "")), str(record.msg)
    if submitted and event == "progress":
        return True
    if text.startswith("Trying to restart"):
        say("Trying it again.")
    if event == "job_error" and (logs := getattr(record, "log", None)):
        job = submitted.get(str(logs[0]))
        if job and not job.rule.local:
            _tell_failure(job, record)
    routine = record.levelno < logging.WARNING or getattr(record, "rule_name", None) in RULES
    return not routine and not any(command in text for command in _OUR_COMMANDS)


def trim(submitted: Mapping[str, Job]) -> None:
    """`submitted` has the jobs of a run on a cluster, by their logs."""
    for handler in logger.handlers:
        if not isinstance(handler, logging.FileHandler | logging.handlers.QueueHandler):
            handler.addFilter(partial(_worth_showing, submitted))
