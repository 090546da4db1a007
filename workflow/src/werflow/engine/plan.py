"""Every step that a config asks for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from werflow.engine.step import Result, Step, in_order


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The results that a config asks for, and through them all of its steps."""

    results: Sequence[Result]
    experiments: Mapping[str, Sequence[Result]]
    """The results of each experiment."""
    systems: Sequence[str] = ()
    """The plan's folders in `results/`, which also own those named `SYSTEM.anything`."""
    absent: Mapping[str, str] = field(default_factory=dict)
    """For a rule that has no job, how to give it one."""
    warnings: Sequence[str] = ()
    side_by_side: int = 1
    """How many experiments are to share one machine's cores."""
    programs: Callable[[bool], list[str]] = lambda deployed: []
    """Finds, or installs, the programs that steps start. A deployed job may have its own."""

    @cached_property
    def steps(self) -> list[Step]:
        """Every step, each after the steps that it reads."""
        return in_order(self.results)

    @cached_property
    def steps_of(self) -> dict[str, list[Step]]:
        """What each experiment needs."""
        return {name: in_order(results) for name, results in self.experiments.items()}

    @cached_property
    def _first_user(self) -> dict[Step, str]:
        return {step: name for name, steps in reversed(self.steps_of.items()) for step in steps}

    def label(self, step: Step) -> str:
        """A job's name in messages."""
        user = None if isinstance(step, Result) else self._first_user.get(step)
        return repr(step).replace(step.rule, f"{step.rule} experiment={user}", 1 if user else 0)
