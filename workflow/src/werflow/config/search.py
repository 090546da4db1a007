"""Grid and random search, spelled out as experiments."""

import hashlib
import json
import math
import random
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from werflow.common.errors import WerflowError
from werflow.config.base import Section
from werflow.config.merge import Tree, merge

MAX_NAME = 80  # leaves room for the `.OUTPUT` of a second output's system
MAX_LABEL = 24
DIGITS = 4


def _dotted(key: str) -> str:
    if not re.fullmatch(r"[^.\s]+(\.[^.\s]+){0,15}", key):
        raise ValueError(f"{key!r} is not a dotted key, such as train.lr.")
    return key


Key = Annotated[str, AfterValidator(_dotted)]
Values = Annotated[list[Any], Field(min_length=1)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]


class Draw(Section):
    uniform: tuple[float, float] | None = None
    """`[low, high]`: a number between them."""
    log_uniform: tuple[float, float] | None = None
    """`[low, high]`: a positive number, with each decade equally likely."""
    integer: tuple[int, int] | None = None
    """`[low, high]`: a whole number, both ends included."""
    choice: Values | None = None
    """One of these values."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(value is not None for _, value in self) != 1:
            raise ValueError("give exactly one of uniform, log_uniform, integer and choice.")
        low, high = self.uniform or self.log_uniform or self.integer or (0, 0)
        if low > high:
            raise ValueError(f"{low} is above {high}. Write [low, high].")
        if self.log_uniform and low <= 0:
            raise ValueError("log_uniform needs positive ends.")
        if high - low > 2**53:
            raise ValueError("the range is too wide.")
        return self

    def at(self, share: float) -> Any:
        """The value that this share of the draws lie below.

        >>> Draw(log_uniform=(0.001, 0.1)).at(0.5), Draw(integer=(1, 3)).at(0.99)
        (0.01, 3)
        """
        if self.choice:
            return self.choice[int(share * len(self.choice))]
        if self.integer:
            return self.integer[0] + int(share * (self.integer[1] - self.integer[0] + 1))
        low, high = self.uniform or self.log_uniform or (0, 0)
        exact = low + share * (high - low) if self.uniform else low ** (1 - share) * high**share
        return min(max(float(f"{exact:.{DIGITS}g}"), low), high)


class ParameterSearch(Section):
    grid: dict[Key, Values] = Field(default_factory=dict)
    """Dotted keys, each with a list of values. Every combination is run."""
    random: dict[Key, Draw] = Field(default_factory=dict)
    """Dotted keys, each with how it is drawn for a trial."""
    trials: int = Field(default=10, ge=1)
    """How often `random` is drawn. Raising it keeps the earlier trials."""
    random_seed: Seed = 0
    """Seeds the draws, not the training."""
    seeds: list[Seed] = Field(default_factory=list)
    """Each point is trained once with each of these as its `seed`."""
    limit: int = Field(default=200, ge=1, le=10_000)
    """The most experiments that the search may come to."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        keys = [*self.grid, *self.random, *(["seed"] if self.seeds else [])]
        if twice := [key for key in keys if keys.count(key) > 1]:
            raise ValueError(f"{twice[0]} is set by two of grid, random and seeds. Keep one.")
        if "trials" in self.model_fields_set and not self.random:
            raise ValueError("trials needs keys under `random`.")
        for key, values in [*self.grid.items(), ("seeds", self.seeds)]:
            if len({repr(value) for value in values}) < len(values):
                raise ValueError(f"{key} lists a value twice.")
        return self


@dataclass(frozen=True)
class _Point:
    """One place on one axis of the search."""

    label: str
    values: Mapping[str, Any]


def _shortened(readable: str, exact: str, length: int) -> str:
    return f"{readable[: length - 9]}-{hashlib.sha256(exact.encode()).hexdigest()[:8]}".lstrip("-")


def _value_label(value: Any) -> str:
    """A value as part of an experiment's name. Only numbers keep a dot, unlike `NAME.OUTPUT`.

    >>> _value_label(0.08), _value_label([512, 256]), _value_label("lm/small.arpa")
    ('0.08', '512_256', 'lm-small-arpa-ee16310d')
    """
    if isinstance(value, list) and value and all(type(v) in (int, float) for v in value):
        text = "_".join(map(str, value))
    elif isinstance(value, bool) or value is None:
        text = json.dumps(value)
    else:
        text = str(value)
    plain = r"[a-z0-9_-]+" if isinstance(value, str) else r"[a-z0-9_.+-]+"
    if re.fullmatch(plain, text) and len(text) <= MAX_LABEL:
        return text
    return _shortened("-".join(re.findall(r"[A-Za-z0-9_]+", text)), text, MAX_LABEL)


def _key_label(key: str, keys: Sequence[str]) -> str:
    """As few of the key's last parts as tell it from the other keys."""
    parts = key.split(".")
    others = [other.split(".") for other in keys if other != key]
    count = 1
    while count < len(parts) and any(other[-count:] == parts[-count:] for other in others):
        count += 1
    return re.sub(r"[^A-Za-z0-9_]", "_", "_".join(parts[-count:]))


def _trial(search: ParameterSearch, number: int) -> _Point:
    # A generator for each trial and key: neither more trials nor another key moves a draw.
    values = {
        key: draw.at(random.Random(f"{search.random_seed} {number} {key}").random())
        for key, draw in search.random.items()
    }
    return _Point(f"trial={number}", values)


def _axes(search: ParameterSearch) -> list[list[_Point]]:
    keys = sorted(search.grid)
    axes = [
        [_Point(f"{_key_label(key, keys)}={_value_label(v)}", {key: v}) for v in search.grid[key]]
        for key in keys
    ]
    if search.random:
        axes.append([_trial(search, number) for number in range(1, search.trials + 1)])
    if search.seeds:
        axes.append([_Point(f"seed={seed}", {"seed": seed}) for seed in search.seeds])
    return axes


def _changed(changes: Tree, points: Sequence[_Point]) -> Tree:
    values = {key: value for point in points for key, value in point.values.items()}
    # A section goes in before the keys inside it, which it would otherwise replace.
    for key in sorted(values, key=lambda key: key.count(".")):
        nested = values[key]
        for part in reversed(key.split(".")):
            nested = {part: nested}
        changes = merge(changes, nested)
    return changes


def _name(experiment: str, points: Sequence[_Point]) -> str:
    stem = [] if experiment == "default" else [experiment]
    name = "+".join([*stem, *(point.label for point in points)])
    return name if len(name) <= MAX_NAME else _shortened(name, name, MAX_NAME)


def expand(search: ParameterSearch, experiments: Mapping[str, Tree | None]) -> dict[str, Tree]:
    """Every experiment at every point of the search, as names with their changes.

    >>> expand(ParameterSearch(grid={"train.lr": [0.04]}, seeds=[7]), {"default": {}})
    {'lr=0.04+seed=7': {'seed': 7, 'train': {'lr': 0.04}}}
    """
    sizes = [*map(len, search.grid.values()), search.trials if search.random else 1]
    count = len(experiments) * math.prod(sizes) * max(len(search.seeds), 1)
    if count > search.limit:
        raise WerflowError(
            f"it comes to {count:,} experiments, and search.limit is {search.limit:,}. "
            "Narrow the search, or raise the limit."
        )
    axes = _axes(search)
    if not axes:
        return {name: changes or {} for name, changes in experiments.items()}
    expanded: dict[str, Tree] = {}
    for experiment, points in product(experiments, product(*axes)):
        name = _name(experiment, points)
        if name in expanded:
            raise WerflowError(f"two points would both be named {name!r}. Remove one of them.")
        expanded[name] = _changed(experiments[experiment] or {}, points)
    return expanded
