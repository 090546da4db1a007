"""What a rule is given: its inputs, resources and command."""

import inspect
import shlex
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cache, cached_property
from typing import Any

from snakemake.io import is_flagged, unpack

from werflow.engine.resources import ONE_NODE, SEVERAL_NODES, Cost, Needs
from werflow.engine.schedule import Rule
from werflow.engine.step import Step


def _signed(function: Any) -> Any:
    """The function with its signature stored, which Snakemake asks for several times a job."""
    function.__signature__ = inspect.signature(function)
    return function


class Bridge(ABC):
    """The base of what rules are given, both where a run starts and on a cluster's node."""

    image: str | None = None
    """The container for `--sdm apptainer`."""
    _declared: tuple[str, ...] = ONE_NODE + SEVERAL_NODES
    """The resources that can matter. Each one that a rule declares slows a dry run."""

    def __init__(self, workflow: Any, rules: Any) -> None:
        self._workflow, self._rules = workflow, rules
        self._kinds: list[type[Step]] = []
        self._costs: dict[str, Cost] = defaultdict(Cost)
        self._rule = cache(self._read_rule)
        methods = workflow.deployment_settings.deployment_method
        self._deployed = any(method.name in ("CONDA", "APPTAINER") for method in methods)

    @abstractmethod
    def _client(self) -> list[str]: ...

    @abstractmethod
    def _inputs(self, rule: str, makers: Mapping[str, str], at: Any) -> dict[str, list[str]]: ...

    @abstractmethod
    def _needs(self, rule: str, at: Any, attempt: int) -> Needs: ...

    def _read_rule(self, name: str) -> Rule:
        proxy = getattr(self._rules, name)
        outputs = {name: str(path) for name, path in proxy.output.items()}
        temporary = any(is_flagged(path, "temp") for path in proxy.rule.output)
        return Rule(proxy.rule.name, outputs, str(proxy.log[0]), temporary)

    @cached_property
    def _ours(self) -> dict[str, str]:
        """Our rules' own names, by those that `use rule` may have given them."""
        return {self._rule(kind.rule).name: kind.rule for kind in self._kinds}

    @property
    def command(self) -> str:
        """Every rule's shell command. The job finds its step beside its log."""
        words = shlex.join(self._client()).replace("{", "{{").replace("}", "}}")
        return f"exec {words} {{log:q}} {{threads}}"

    def made_by(self, kind: type[Step], **makers: str) -> Any:
        """A rule's inputs: each field of its step that reads other rules' files, and those rules.

        Any other is refused, so the edges that a reader sees cannot drift from the real ones.
        """
        self._kinds.append(kind)
        return unpack(_signed(lambda wildcards: self._inputs(kind.rule, makers, wildcards)))

    @property
    def threads(self) -> Callable[..., int]:
        return _signed(
            lambda wildcards, rulename: self._needs(self._ours[rulename], wildcards, 1).threads
        )

    def resources(self, spans_nodes: bool = False, **figures: int) -> dict[str, Callable[..., Any]]:
        """`mem_mb`, `runtime`, `gpu` and `nodes`, from the fields of a `Cost`."""
        self._costs[self._kinds[-1].rule] = Cost(**figures)

        def need(name: str) -> Callable[..., int | str | None]:
            return lambda wildcards, rulename, attempt: (
                self._needs(self._ours[rulename], wildcards, attempt).resources().get(name)
            )

        names = ONE_NODE + SEVERAL_NODES * spans_nodes
        return {name: _signed(need(name)) for name in names if name in self._declared}

    def files_of(self, kind: type[Step]) -> Callable[[Any], list[str]]:
        """An input function for all that a rule makes."""
        return lambda wildcards: self._files(kind)

    def debugged(self, wildcards: Any) -> list[str]:
        return self._files(None)

    def _files(self, kind: type[Step] | None) -> list[str]:
        return []
