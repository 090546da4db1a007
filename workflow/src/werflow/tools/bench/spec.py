"""What is to be measured. The launcher hands this to each process as JSON."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

import yaml

from werflow.common.errors import WerflowError
from werflow.config.base import Section

FORMAT = 1
ACOUSTIC = "acoustic"

Mode = Literal["inference", "training"]
Precision = Literal["fp32", "bf16", "int8"]
Measure = Literal["speed", "accuracy", "both"]
Device = Literal["cpu", "cuda"]
Launcher = Literal["torchrun", "mpi"]


class Spec(Section):
    """Everything that a benchmark run was asked to measure."""

    format: int = FORMAT
    folder: str = ""
    """The run's own folder."""
    benchmark: str = ACOUSTIC
    model: str | None = None
    mode: Mode = "inference"
    precision: Precision = "fp32"
    data: str | None = None
    """None for synthetic data."""
    measure: Measure = "speed"
    batch_size: int | None = None
    steps: int = 50
    warmup: int = 5
    device: Device = "cpu"
    trust_code: bool = False
    settings: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies it)
    """The `name=value` arguments, by their dotted names."""
    threads: int = 1
    inter_threads: int = 1
    instances: int = 1
    ranks: int = 1
    launcher: Launcher | None = None
    cpus: list[list[int]] | None = None
    """The CPUs of each instance or rank. None if they are not pinned."""

    @property
    def copies(self) -> int:
        return self.instances * self.ranks

    @property
    def own_file(self) -> Path | None:
        """The file of the user's benchmark class, if it was named by one."""
        library = self.benchmark.rpartition(":")[0]
        return Path(library) if library.endswith(".py") else None


def _value(name: str, text: str) -> Any:
    """A setting's typed value. YAML's scalars would make 1e-3 text, 010 eight, and `no` false."""
    if re.fullmatch(r"[-+]?(0|[1-9]\d{0,17})", text):
        return int(text)
    if re.fullmatch(r"[-+]?(\d+\.\d*|\.\d+|(\d+\.?\d*|\.\d+)[eE][-+]?\d{1,2})", text):
        return float(text)
    if not text.startswith(("[", "{")):
        return {"true": True, "false": False, "null": None}.get(text.lower(), text)
    try:
        return _typed(name, yaml.load(text, yaml.BaseLoader))
    except (yaml.YAMLError, RecursionError):
        raise WerflowError(f"{name}: write a list as [1, 2], or keys as {{a: 1, b: 2}}.") from None


def _typed(name: str, parsed: Any) -> Any:
    if isinstance(parsed, dict):
        return {key: _typed(name, inner) for key, inner in parsed.items()}
    if isinstance(parsed, list):
        return [_typed(name, inner) for inner in parsed]
    return _value(name, parsed)


def parse_settings(words: Iterable[str]) -> dict[str, Any]:
    """The values of `NAME=VALUE` arguments, by name.

    >>> parse_settings(["train.lr=1e-3", "sizes=[8, 4]", "id=007", "lang=no", "on=True"])
    {'train.lr': 0.001, 'sizes': [8, 4], 'id': '007', 'lang': 'no', 'on': True}
    """
    settings: dict[str, Any] = {}
    for word in words:
        name, equals, text = word.partition("=")
        if not (equals and re.fullmatch(r"\w[\w-]*(\.[\w-]+)*", name)):
            raise WerflowError(
                f"{name!r} is not a setting. Write NAME=VALUE, and name a model with --model."
            )
        for other in settings:
            if f"{name}.".startswith(f"{other}.") or other.startswith(f"{name}."):
                raise WerflowError(f"{other} and {name} set the same thing. Keep one.")
        settings[name] = _value(name, text)
    return settings


def nested(settings: dict[str, Any]) -> dict[str, Any]:
    """The settings as a tree, split at the dots of their names.

    >>> nested({"train.lr": 0.1, "train.clip": 5, "seed": 1})
    {'train': {'lr': 0.1, 'clip': 5}, 'seed': 1}
    """
    tree: dict[str, Any] = {}
    for name, value in settings.items():
        *parents, last = name.split(".")
        branch = tree
        for parent in parents:
            branch = branch.setdefault(parent, {})
        branch[last] = value
    return tree
