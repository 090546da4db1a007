"""The rules on a cluster's node."""

from collections.abc import Mapping
from typing import Any

from werflow.engine import nodes
from werflow.engine.bridge.rules import Bridge
from werflow.engine.resources import Needs
from werflow.engine.session import cold_command
from werflow.engine.tasks import Task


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
        """A job's inputs on a node. There are some only under the user's own `--groups`."""
        made_here = {
            path.format_map(job.wildcards_dict)
            for job in self._workflow.dag_settings.target_jobs
            if job.rulename in self._ours
            for path in self._rule(self._ours[job.rulename]).outputs.values()
        }
        return {"declared": [path for path in self._task(rule, at).declared if path in made_here]}
