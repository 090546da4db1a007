"""What the rules ask of the workflow, alike where a run starts and on a cluster's node."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any

from snakemake.io import temp

from werflow.plan.jobs import Job
from werflow.plan.layout import RULES
from werflow.plan.resources import Needs


class Wiring(ABC):
    jobs: Iterable[Job] = ()
    image: str | None = None
    """The container for `--sdm apptainer`."""

    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow

    @property
    def _deployed(self) -> bool:
        """Whether jobs run in a conda environment or a container, and so in its Python."""
        methods = self._workflow.deployment_settings.deployment_method
        return any(method.name in ("CONDA", "APPTAINER") for method in methods)

    @abstractmethod
    def _needs(self, rule: str, wildcards: Any, attempt: int) -> Needs: ...

    @abstractmethod
    def inputs(self, rule: str) -> Callable[[Any], list[str]]: ...

    @abstractmethod
    def client(self, wildcards: Any) -> list[str]:
        """The command that runs a job, given its log and threads."""

    def outputs(self, rule: str) -> dict[str, str]:
        mark = temp if RULES[rule].temporary else str
        return {f"{name}_file": mark(path) for name, path in RULES[rule].outputs.items()}

    def log(self, rule: str) -> str:
        return RULES[rule].log

    def need(self, name: str) -> Callable[..., int]:
        """A field of `Needs`, for whichever rule inherits the directive."""
        return lambda wildcards, rulename, attempt: getattr(
            self._needs(rulename, wildcards, attempt), name
        )
