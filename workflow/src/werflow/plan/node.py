"""The workflow as Snakemake parses it again on a cluster's node, to run one submission.

It knows the job by its task file alone. It reads neither config nor corpus, which may have changed.
"""

import atexit
import os
import secrets
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

import psutil

from werflow.files import read_json
from werflow.plan import nodes, session
from werflow.plan.layout import RULES, task_file
from werflow.plan.resources import Needs
from werflow.plan.wiring import Wiring

OVER = "The run that submitted this job is over, so the job ends. A new run resumes its work."


def _task(rule: str, wildcards: Any) -> dict[str, Any]:
    return read_json(task_file(RULES[rule].log.format_map(dict(wildcards.items()))))


class Node(Wiring):
    def __init__(self, workflow: Any) -> None:
        super().__init__(workflow)
        self._presence = nodes.PRESENT / secrets.token_hex(8)
        atexit.register(self._presence.unlink, missing_ok=True)
        with suppress(FileNotFoundError):  # before looking, so that a new run cannot miss us
            self._presence.touch()
        # Checked now, before Snakemake deletes outputs that may by now be another run's.
        self._charter = nodes.charter() or {}
        if self._charter.get("run") != os.environ.get(nodes.RUN_VARIABLE, ""):
            sys.exit(OVER)
        self.image = self._charter["image"]
        threading.Thread(target=self._end_with_the_run, daemon=True).start()

    def _end_with_the_run(self) -> None:
        while nodes.charter() in (self._charter, None):
            time.sleep(nodes.POLL)
        print(OVER, file=sys.stderr, flush=True)
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                child.kill()
        self._presence.unlink(missing_ok=True)
        os._exit(1)

    def _needs(self, rule: str, wildcards: Any, attempt: int) -> Needs:
        return Needs(**_task(rule, wildcards)["needs"])

    @cached_property
    def _made_here(self) -> set[str]:
        """More than one job's outputs only under the user's own `--groups`."""
        return {
            path.format_map(job.wildcards_dict)
            for job in self._workflow.dag_settings.target_jobs
            for path in RULES[job.rulename].outputs.values()
        }

    def inputs(self, rule: str) -> Callable[[Any], list[str]]:
        return lambda wildcards: [
            path for path in _task(rule, wildcards)["declared"] if path in self._made_here
        ]

    def client(self, wildcards: Any) -> list[str]:
        return [*session.cold_command(self._deployed, self._charter["python_path"]), "--node"]
