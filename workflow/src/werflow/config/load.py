"""From config files to checked experiments."""

import os
import typing
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from werflow.common.errors import Problems, WerflowError, suggest
from werflow.config.base import Name
from werflow.config.experiment import Experiment
from werflow.config.merge import Tree, merge
from werflow.config.presets import with_preset
from werflow.config.presets.speech import TrainingSpeech
from werflow.config.remote import Remote
from werflow.config.search import ParameterSearch, expand
from werflow.config.teaching import teacher_faults, with_companions
from werflow.config.text import Lines, read_yaml

DEFAULT_FILE = Path("config/config.yaml")
FILES_VARIABLE = "WERFLOW_CONFIG"  # for files that Snakemake's own --configfile cannot parse
DEFAULT_EXPERIMENT = "default"
RESERVED_NAMES = ("gmm", "work", "charts", "monitor", "wer", "report", "upload", "ranking")


class RunSettings(Remote):
    """The keys that hold for the whole run, not for one experiment."""

    experiments: dict[Name, Tree | None] | None = None
    """Names, each with its changes to the other keys. Default: one, named `default`."""
    search: ParameterSearch | None = None
    """A grid or random search, which every experiment is crossed with."""
    combine: dict[Name, Annotated[list[Name], Field(min_length=2)]] = Field(default_factory=dict)
    """Names, each with the experiments whose lattices it decodes together."""
    kaldi: str | None = None
    """A Kaldi source tree or install prefix. Default: `KALDI_ROOT`, else a cached install."""


@dataclass(frozen=True)
class Config:
    """A whole checked config: the run's settings, and each experiment's."""

    settings: RunSettings
    experiments: dict[str, Experiment]
    given: dict[str, Tree]
    """What the user wrote for each experiment, before any preset."""
    lines: Lines = field(default_factory=dict, compare=False)
    """The file and line that set each key."""

    def sized(self, name: str, speech: TrainingSpeech) -> Experiment:
        """An experiment with what its preset chooses for this speech. Paths stay as they are."""
        given, problems = self.given[name], Problems()
        before, after = with_preset(given, TrainingSpeech()), with_preset(given, speech)
        if before == after:
            return self.experiments[name]
        sized = _checked(after, self.lines, name, problems)
        problems.raise_errors()
        return _changed(self.experiments[name], Experiment.model_validate(before), sized)


def _changed(value: Any, before: object, after: object) -> Any:
    """`value`, with the changes that lead from `before` to `after`."""
    if not (isinstance(before, BaseModel) and isinstance(after, BaseModel)):
        return after
    pairs = {key: (old, getattr(after, key)) for key, old in before if old != getattr(after, key)}
    changes = {key: _changed(getattr(value, key), *pair) for key, pair in pairs.items()}
    return value.model_copy(update=changes)


def sections_in(annotation: Any) -> Iterator[type[BaseModel]]:
    """The section classes that a field's type names, at any depth."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from sections_in(argument)


def _keys_beside(keys: Sequence[str]) -> list[str]:
    """The keys that are allowed where the last of `keys` stands."""
    sections: list[type[BaseModel]] = [Experiment, RunSettings]
    for key in keys[:-1]:
        fields = [s.model_fields[key] for s in sections if key in s.model_fields]
        tagged = [s for s in sections if _tag(s) == key]
        inner = [section for info in fields for section in sections_in(info.annotation)]
        sections = inner or tagged or sections
    return [info.alias or key for s in sections for key, info in s.model_fields.items()]


def _tag(section: type[BaseModel]) -> Any:
    """The `type` that chooses this section in a union, if it has one."""
    info = section.model_fields.get("type")
    return info.default if info else None


def _describe(fault: Mapping[str, Any], keys: Sequence[str]) -> str:
    if fault["type"] == "extra_forbidden":
        return f"unknown key.{suggest(keys[-1], _keys_beside(keys))}"
    if fault["type"] == "missing":
        return "this key is required."
    if fault["type"] == "value_error":
        return str(fault["ctx"]["error"])
    if fault["type"] in ("model_type", "dict_type"):
        return f"expected keys and values, not {fault['input']!r:.60}."
    return f"{fault['msg']}, not {fault['input']!r:.60}."


def _place(lines: Lines, keys: Sequence[str], experiment: str) -> str:
    """The line that set a key, or its nearest parent. Union tags among the keys are skipped."""
    best, depth = "config", 0
    for prefix in [("experiments", experiment), ()]:
        written: tuple[str, ...] = ()
        for key in keys:
            if (*prefix, *written, key) in lines:
                written += (key,)
        if len(written) > depth:
            best, depth = lines[(*prefix, *written)], len(written)
    return best


def _report(error: ValidationError, lines: Lines, experiment: str, problems: Problems) -> None:
    for fault in error.errors():
        keys = [str(key) for key in fault["loc"] if key != "[key]"]
        for message in _describe(fault, keys).splitlines():
            place = _place(lines, keys or message.split(":")[0].split("."), experiment)
            problems.error(": ".join(filter(None, [place, ".".join(keys), message])))


def _checked(config: Tree, lines: Lines, name: str, problems: Problems) -> Experiment | None:
    """The experiment that `config` describes, or None once its faults are in `problems`."""
    try:
        return Experiment.model_validate(config)
    except ValidationError as error:
        _report(error, lines, name, problems)
        return None


def _check_names(key: str, names: Sequence[str], lines: Lines, problems: Problems) -> None:
    for name in names:
        place = _place(lines, [key, name], "")
        if name.split(".")[0].lower() in RESERVED_NAMES:
            problems.error(f"{place}: results/{name} has another use. Rename the experiment.")
        if any(other != name and other.lower() == name.lower() for other in names):
            problems.error(f"{place}: {name!r} differs from another name only in letter case.")


def _check_combinations(
    combine: Mapping[str, Sequence[str]], known: Sequence[str], lines: Lines, problems: Problems
) -> None:
    _check_names("combine", list(combine), lines, problems)
    for name, members in combine.items():
        place = f"{_place(lines, ['combine', name], '')}: combine.{name}"
        if any(f"{name}.".lower().startswith(f"{other}.".lower()) for other in known):
            problems.error(f"{place}: results/{name} is an experiment's. Choose another name.")
        for member in (member for member in members if member not in known):
            problems.error(f"{place}: no experiment is named {member!r}.{suggest(member, known)}")


def _experiments(
    written: Mapping[str, Tree], lines: Lines, problems: Problems
) -> dict[str, Experiment]:
    """The experiments whose configs have no faults, each over its preset."""
    experiments = {}
    for name, config in written.items():
        try:
            given = with_preset(config, TrainingSpeech())
        except WerflowError as error:
            problems.error(f"{_place(lines, ['model'], name)}: model: {error}")
            # To find the other keys' faults too, under the preset that refuses the fewest.
            given = with_preset(config | {"model": "mlp"}, TrainingSpeech())
        if experiment := _checked(given, lines, name, problems):
            experiments[name] = experiment
    return experiments


def resolve(values: Tree, lines: Lines | None = None) -> Config:
    """Check a config, reporting all of its faults at once."""
    lines, problems = lines or {}, Problems()
    common = {key: value for key, value in values.items() if key not in RunSettings.model_fields}
    settings = RunSettings()
    try:
        settings = RunSettings.model_validate({k: v for k, v in values.items() if k not in common})
    except ValidationError as error:
        _report(error, lines, "", problems)
    overrides = settings.experiments or {DEFAULT_EXPERIMENT: None}
    _check_names("experiments", list(overrides), lines, problems)
    if settings.search:
        with problems.collect(f"{_place(lines, ['search'], '')}: search"):
            overrides = dict(expand(settings.search, overrides))
    _check_combinations(settings.combine, list(overrides), lines, problems)
    written = {name: merge(common, changes or {}) for name, changes in overrides.items()}
    experiments = _experiments(written, lines, problems)
    problems.raise_errors()
    whole = dict(
        pair for name in written for pair in with_companions(name, written[name], experiments[name])
    )
    if whole != written:
        written, experiments = whole, _experiments(whole, lines, problems)
    for name in experiments:
        for fault in teacher_faults(name, experiments):
            problems.error(f"{_place(lines, ['teacher'], name)}: teacher: {fault}")
    problems.raise_errors()
    return Config(settings, experiments, written, lines)


def load(files: Sequence[str | Path] = (), overrides: Tree | None = None) -> Config:
    """Read `files`, later ones over earlier ones. Only without any is the default file read."""
    files = files or [f for f in os.environ.get(FILES_VARIABLE, "").split(os.pathsep) if f]
    if not files and not DEFAULT_FILE.exists():
        raise WerflowError(
            f"There is no {DEFAULT_FILE} here. Make one with `werflow init .`, or name a config "
            "with --configfile."
        )
    values: Tree = {}
    lines: Lines = {}
    for file in files or [DEFAULT_FILE]:
        more, places = read_yaml(file)
        values, lines = merge(values, more), lines | places
    return resolve(merge(values, overrides or {}), lines)
