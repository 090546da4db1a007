"""Which of Snakemake's messages the user sees. Steps report their own progress and failures."""

import logging
import re
from collections.abc import Container, Mapping
from dataclasses import dataclass

from werflow.common.screen import screen

_OUR_COMMANDS = ("engine/client.py", "werflow.engine.cold")
_TARGET_RULES = ("all", "exports", "debug")
_PADDING = re.compile(r"(sbatch call:|Detailed failure reason|For further error details).*", re.S)


@dataclass(frozen=True)
class Quieter:
    """A logging filter that hides Snakemake's messages about our rules' jobs."""

    our_rules: Container[str]
    submitted: Mapping[str, str]
    """The label of each job that goes to a cluster, by its log."""

    def _report_failure(self, record: logging.LogRecord) -> None:
        """Report a job that the cluster refused, cancelled or killed, which cannot do so itself."""
        logs = getattr(record, "log", None)
        if logs and (label := self.submitted.get(str(logs[0]))):
            cause = _PADDING.sub("", getattr(record, "rule_msg", None) or "").strip()
            number = getattr(record, "aux", {}).get("external_jobid")
            job = f"Job {number}" if number else "A job"
            message = f"{job} failed on the cluster: {label}. {cause}".strip()
            screen.say(message + "".join(f"\nThe cluster's log: {log}" for log in logs[1:]))

    def filter(self, record: logging.LogRecord) -> bool:
        event, text = str(getattr(record, "event", "")), str(record.msg)
        if self.submitted and event == "progress":
            return True
        if text.startswith("Trying to restart"):
            screen.say("Trying it again.")
        if event == "job_error":
            self._report_failure(record)
        if (rule := getattr(record, "rule_name", None)) and rule not in _TARGET_RULES:
            return rule not in self.our_rules
        return record.levelno >= logging.WARNING and not any(c in text for c in _OUR_COMMANDS)
