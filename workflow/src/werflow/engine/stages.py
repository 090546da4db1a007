"""The time left in a stage that is many short jobs, none of which sees the whole."""

import logging
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from werflow.screen import QUIET, progress_line, screen

_TRAINING = ("train_chunk", "validate")  # training counts down by itself


@dataclass
class _Stage:
    jobs: int
    done: int = 0
    running: int = 0
    seconds: float = 0
    """While any of its jobs ran, since other stages may come between them."""
    shown_at: float = 0


class StageProgress:
    """A logging filter that passes everything, and follows Snakemake's jobs as they go by."""

    def __init__(self, rules: Mapping[int, str]) -> None:
        """`rules` has the rule of each job that will run, by the job's id."""
        self._rules = {job: rule for job, rule in rules.items() if rule not in _TRAINING}
        self._stages = {rule: _Stage(n) for rule, n in Counter(self._rules.values()).items()}
        self._now = 0.0

    def _advance(self, now: float) -> None:
        for stage in self._stages.values():
            if stage.running:
                stage.seconds += now - self._now
        self._now = now

    def _finish(self, rule: str) -> None:
        stage = self._stages[rule]
        stage.running, stage.done = stage.running - 1, stage.done + 1
        if stage.done < stage.jobs and stage.seconds - stage.shown_at >= QUIET:
            stage.shown_at = stage.seconds
            screen.say(progress_line(rule, stage.done, stage.jobs, stage.seconds))

    def filter(self, record: logging.LogRecord) -> bool:
        self._advance(record.created)
        for job in getattr(record, "jobs", ()):
            if job in self._rules:
                self._stages[self._rules[job]].running += 1
        if rule := self._rules.get(getattr(record, "job_id", -1)):
            self._finish(rule)
        return True
