"""The `name=value` settings of the built-in benchmark, checked before anything starts."""

from collections.abc import Sequence

from pydantic import BaseModel, Field, ValidationError

from werflow.common.errors import WerflowError, suggest
from werflow.config.base import Section
from werflow.config.load import sections_in
from werflow.config.merge import Tree
from werflow.config.recognition import Decode, ScoreSettings
from werflow.tools.bench.spec import Spec, nested


class AcousticSettings(Section):
    seed: int = Field(default=1234, ge=0, lt=2**63)
    frames: int = Field(default=300, ge=1, le=100_000)
    dim: int | None = Field(default=None, ge=1, le=100_000)
    labels: int = Field(default=2000, ge=1, le=1_000_000)
    experiment: str | None = None
    model: Tree = Field(default_factory=dict)
    train: Tree = Field(default_factory=dict)
    dev: str | None = None
    decode: Decode = Decode()
    score: ScoreSettings = ScoreSettings()
    scp: dict[str, str] = Field(default_factory=dict)
    pipe: dict[str, str] = Field(default_factory=dict)


def _beside(keys: Sequence[str]) -> list[str]:
    """The settings that are allowed where the last of `keys` stands."""
    kind: type[BaseModel] = AcousticSettings
    for key in keys[:-1]:
        kind = next(sections_in(kind.model_fields[key].annotation))
    return list(kind.model_fields)


def checked(spec: Spec, usable: Sequence[str]) -> AcousticSettings:
    given = nested(spec.settings)
    for name in given:
        if name not in usable:
            hint = f" It takes: {', '.join(usable)}."
            raise WerflowError(f"this benchmark has no use for the setting {name!r}.{hint}")
    try:
        return AcousticSettings.model_validate(given)
    except ValidationError as error:
        fault = error.errors()[0]
        keys = list(map(str, fault["loc"]))
        unknown = fault["type"] == "extra_forbidden"
        cause = f"unknown.{suggest(keys[-1], _beside(keys))}" if unknown else fault["msg"]
        raise WerflowError(f"the setting {'.'.join(keys)}: {cause}") from None
