"""The time left in a stage that is many short jobs, none of which sees the whole."""

import logging
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from werflow.common.screen import QUIET, progress_line, screen


@dataclass
class _RuleProgress:
    jobs: int
    done: int = 0
    running: set[int] = field(default_factory=set)
    seconds: float = 0
    """The time during which any of its jobs ran. Other stages may come between them."""
    shown_at: float = 0


class StageProgress:
    """A logging filter that passes everything, and follows Snakemake's jobs as they go by."""

    def __init__(self, rules: Mapping[int, str]) -> None:
        """`rules` has the rule of each job to follow, by the job's id."""
        self._rules = rules
        self._stages = {rule: _RuleProgress(n) for rule, n in Counter(self._rules.values()).items()}
        self._now = 0.0

    def _advance(self, now: float) -> None:
        for stage in self._stages.values():
            if stage.running:
                stage.seconds += now - self._now
        self._now = now

    def _finish(self, rule: str) -> None:
        stage = self._stages[rule]
        stage.done += 1
        if stage.done < stage.jobs and stage.seconds - stage.shown_at >= QUIET:
            stage.shown_at = stage.seconds
            screen.say(progress_line(rule, stage.done, stage.jobs, stage.seconds))

    def filter(self, record: logging.LogRecord) -> bool:
        self._advance(record.created)
        for job in getattr(record, "jobs", ()):
            if job in self._rules:
                self._stages[self._rules[job]].running.add(job)
        finished, failed = getattr(record, "job_id", -1), getattr(record, "jobid", -1)
        if finished in self._rules:
            self._stages[self._rules[finished]].running.discard(finished)
            self._finish(self._rules[finished])
        elif record.levelno >= logging.ERROR and failed in self._rules:
            self._stages[self._rules[failed]].running.discard(failed)
        return True
