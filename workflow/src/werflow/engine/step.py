"""A step: one job as a value. Its fields are its task file and, with its code, its key."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cache, cached_property
from pathlib import Path
from typing import IO, Annotated, Any, ClassVar, Protocol, TypeVar, dataclass_transform

from pydantic import BaseModel, ConfigDict, JsonValue
from pydantic_core import to_json, to_jsonable_python

from werflow.engine import code
from werflow.engine.digests import digest_bytes
from werflow.engine.inputs import Bulk, File, Input
from werflow.engine.layout import RECORDS

KEY_DIGITS = 16

_Field = TypeVar("_Field")
_Made = TypeVar("_Made", bound="Files", covariant=True)
_UNKEYED = object()

Unkeyed = Annotated[_Field, _UNKEYED]
"""For a step's field that cannot change its outputs, such as a name for messages."""


class Value(BaseModel):
    """A frozen group of inputs and settings, which a step can hold as one field."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


@dataclass_transform()
@dataclass
class Files:
    """A step's outputs, by the names that they have in its rule."""

    def __init_subclass__(cls) -> None:
        dataclass(cls)

    def by_name(self) -> dict[str, File]:
        return dict(vars(self))


@dataclass(frozen=True)
class Job:
    """What a step is lent while it runs."""

    threads: int
    scratch: Path
    log: IO[str]
    programs: Sequence[str]
    """The folders of the programs that it starts."""
    destinations: Mapping[str, str]
    """The outputs' real names. The step writes to others, which take these if it succeeds."""


class _Makes(Protocol[_Made]):
    @property
    def Outputs(self) -> type[_Made]: ...


def describe(value: object, leaf: Callable[[Input], JsonValue]) -> JsonValue:
    """A field as JSON, with what `leaf` makes of each input."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Input):
        return leaf(value)
    if isinstance(value, Value):
        return {name: describe(getattr(value, name), leaf) for name in type(value).model_fields}
    if isinstance(value, dict):
        return {name: describe(inner, leaf) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        return [describe(inner, leaf) for inner in value]
    return to_jsonable_python(value)


def inputs_in(value: object) -> Iterator[Input]:
    if isinstance(value, Input):
        yield value
    elif isinstance(value, Value):
        for name in type(value).model_fields:
            yield from inputs_in(getattr(value, name))
    elif isinstance(value, dict | list | tuple):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from inputs_in(inner)


@cache
def keyed_fields(kind: type["Step"]) -> list[str]:
    return [name for name, field in kind.model_fields.items() if _UNKEYED not in field.metadata]


class Step(Value):
    """One job, as a frozen value. Equal keys are one job, which is how experiments share work.

    Subclass it with fields, `Outputs` and `run`. `DecodeChunk` goes with rule `decode_chunk`.
    """

    rule: ClassVar[str]
    counts_down: ClassVar[bool] = False
    """Whether its jobs say how long their whole stage has left."""

    at: Unkeyed[Mapping[str, str | int]] = {}
    """Its rule's wildcards, other than `key`."""
    size: Unkeyed[int] = 0
    """How much data it handles, in the units of its rule's resources. 0 if that is no guide."""
    threads: Unkeyed[int] = 1
    """The most that it can use."""

    def __init_subclass__(cls) -> None:
        cls.rule = re.sub(r"(?<!^)(?=[A-Z])", "_", cls.__name__).lower()

    def run(self, out: Any, job: Job) -> None:
        raise NotImplementedError

    @property
    def starts_programs(self) -> bool:
        """Whether it needs `Job.programs`."""
        return False

    def gpus(self, offered: bool) -> int:
        """How many to ask of a cluster that has some, or none: in all, over its `nodes`."""
        return 0

    @property
    def nodes(self) -> int:
        """How many it can be spread over."""
        return 1

    @property
    def out(self: _Makes[_Made]) -> _Made:
        """Its outputs, as inputs for later steps."""
        step: Any = self
        names = (field.name for field in fields(self.Outputs))
        return self.Outputs(*(File(f"{step.key}/{name}", "", step, name) for name in names))

    @property
    def every_output(self) -> list[File]:
        step: Any = self
        return list(step.out.by_name().values())

    def made_from(self) -> dict[str, JsonValue]:
        """All that its outputs depend on."""
        kind = type(self)
        keyed = {name: describe(getattr(self, name), _digest) for name in keyed_fields(kind)}
        return keyed | {"code": code.of_step(kind).digest}

    @cached_property
    def key(self) -> str:
        return digest_bytes(to_json([self.rule, self.made_from()]))[:KEY_DIGITS]

    @property
    def record(self) -> str:
        return f"{RECORDS}/{self.rule}/{self.key}.json"

    @cached_property
    def waits_for(self) -> dict[str, list[File | Bulk]]:
        """The outputs of other steps that each field holds."""
        by_field = {
            name: [
                source
                for source in inputs_in(getattr(self, name))
                if isinstance(source, Bulk) or (isinstance(source, File) and source.maker)
            ]
            for name in keyed_fields(type(self))
        }
        return {name: inputs for name, inputs in by_field.items() if inputs}

    @cached_property
    def bulks(self) -> list[Bulk]:
        return [bulk for held in self.waits_for.values() for bulk in held if isinstance(bulk, Bulk)]

    @cached_property
    def makers(self) -> list["Step"]:
        """The steps whose outputs it reads, other than in bulk."""
        held = (source for inputs in self.waits_for.values() for source in inputs)
        return [source.maker for source in held if isinstance(source, File) and source.maker]

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Step) and self.key == other.key

    def __repr__(self) -> str:
        return " ".join([self.rule, *(f"{name}={value}" for name, value in self.at.items())])

    __str__ = __repr__


class Result(Step):
    """A step whose files are kept current for their own sake, under paths that have no key."""

    at: Mapping[str, str | int] = {}

    @property
    def record(self) -> str:
        return f"{RECORDS}/{self.rule}/{','.join(['result', *map(str, self.at.values())])}.json"


def _digest(source: Input) -> str:
    return source.digest


def in_order(wanted: Iterable[Step], keep: Callable[[Step], bool] | None = None) -> list[Step]:
    """These steps and all that they need, each once and after its inputs.

    Nothing is reached through a step that `keep` refuses.
    """
    order: list[Step] = []
    seen: set[str] = set()
    stack: list[tuple[Step | None, Iterator[Step]]] = [(None, iter(wanted))]
    while stack:  # a chain of chunks is too long for recursion
        step = next(stack[-1][1], None)
        if step is None:
            if finished := stack.pop()[0]:
                order.append(finished)
        elif step.key not in seen:
            seen.add(step.key)
            if keep is None or keep(step):
                fresh = [bulk for bulk in step.bulks if bulk.digest not in seen]
                seen.update(bulk.digest for bulk in fresh)
                bulked = (file.maker for bulk in fresh for file in bulk.files if file.maker)
                stack.append((step, iter([*bulked, *step.makers])))
    return order
