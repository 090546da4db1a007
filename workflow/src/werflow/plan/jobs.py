"""Jobs, each known by a key that digests everything that its outputs depend on."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from werflow.engine.digests import digest_value
from werflow.plan.code import Code
from werflow.plan.layout import RULES, Rule

Wildcards = dict[str, str]


@dataclass(frozen=True)
class Output:
    """A file that another job makes."""

    job: "Job"
    name: str

    @property
    def digest(self) -> str:
        return f"{self.job.key}/{self.name}"

    @property
    def value(self) -> str:
        return self.job.outputs[self.name]


@dataclass(frozen=True)
class Given:
    """Something of the user's: a file's path, or a list too long to be a setting.

    It counts by its content alone and is kept from Snakemake, so its place and times mean nothing.
    """

    digest: str
    produce: Callable[[], Any]
    stamps: Callable[[], Mapping[str, str]] = dict
    """The files behind it, as they were when it was digested."""

    @classmethod
    def of(cls, value: Any) -> "Given":
        return cls(digest_value(value), lambda: value)

    @property
    def value(self) -> Any:
        return self.produce()


@dataclass(frozen=True, eq=False)
class Bulk:
    """Many outputs that a whole chain of jobs reads. Only the chain's head need wait for them."""

    outputs: Sequence[Output]

    @cached_property
    def digest(self) -> str:
        return digest_value([output.digest for output in self.outputs])

    @cached_property
    def value(self) -> list[str]:
        return [output.value for output in self.outputs]


Leaf = Output | Given | Bulk


def leaves(inputs: Any) -> Iterator[Leaf]:
    if isinstance(inputs, Leaf):
        yield inputs
    elif inputs is not None:
        for inner in inputs.values() if isinstance(inputs, dict) else inputs:
            yield from leaves(inner)


def unfold(inputs: Any, attribute: str) -> Any:
    """The same nest of dicts and lists, with each leaf's `digest` or `value` in its place."""
    if inputs is None or isinstance(inputs, Leaf):
        return inputs and getattr(inputs, attribute)
    if isinstance(inputs, dict):
        return {name: unfold(inner, attribute) for name, inner in inputs.items()}
    return [unfold(inner, attribute) for inner in inputs]


@dataclass(eq=False)
class Job:
    rule: Rule
    key: str
    inputs: dict[str, Any]
    settings: dict[str, Any]
    notes: dict[str, Any] = field(default_factory=dict)
    """What the step is told that cannot change its outputs."""
    threads: int = 1
    frames: int = 0
    """About how much speech it handles. 0 if that does not decide its cost."""
    claims: list[Wildcards] = field(default_factory=list)
    """Where each experiment that needs this job would put it."""
    wildcards: Wildcards = field(default_factory=dict)
    """Where it is, once placed."""

    def __getitem__(self, output: str) -> Output:
        return Output(self, output)

    @cached_property
    def outputs(self) -> dict[str, str]:
        return {name: path.format_map(self.wildcards) for name, path in self.rule.outputs.items()}

    @cached_property
    def log(self) -> str:
        return self.rule.log.format_map(self.wildcards)

    @property
    def label(self) -> str:
        return " ".join([self.rule.name, *(f"{k}={v}" for k, v in self.wildcards.items())])

    @cached_property
    def direct(self) -> list[Output]:
        return [leaf for leaf in leaves(self.inputs) if isinstance(leaf, Output)]

    @cached_property
    def bulks(self) -> list[Bulk]:
        return [leaf for leaf in leaves(self.inputs) if isinstance(leaf, Bulk)]


class Jobs:
    """All jobs, inputs first. Experiments that ask for the same thing get the same job."""

    def __init__(self, code: Code) -> None:
        self.code = code
        self._by_key: dict[str, Job] = {}

    def __iter__(self) -> Iterator[Job]:
        return iter(self._by_key.values())

    def add(
        self,
        rule: str,
        wildcards: Mapping[str, str | int],
        inputs: dict[str, Any],
        settings: dict[str, Any] | None = None,
        notes: dict[str, Any] | None = None,
        threads: int = 1,
    ) -> Job:
        claim = {name: str(wildcards[name]) for name in RULES[rule].wildcards}
        pinned = claim if RULES[rule].published else None
        code = self.code.of_step(rule)
        key = digest_value([rule, pinned, code, settings, unfold(inputs, "digest")])
        if key not in self._by_key:
            self._by_key[key] = Job(RULES[rule], key, inputs, settings or {}, notes or {}, threads)
        job = self._by_key[key]
        if claim not in job.claims:
            job.claims.append(claim)
        return job
