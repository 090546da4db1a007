"""What a checkpoint or a model file says of itself, beside its arrays. No torch is loaded."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from werflow.common import tensors
from werflow.common.errors import WerflowError
from werflow.config.model import ModelConfig
from werflow.training.history import Position
from werflow_runtime.settings import Features


class AdaptedFeatures(BaseModel, frozen=True):
    """The settings of a stream of fMLLR features."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    type: Literal["fmllr"] = "fmllr"
    deltas: Literal[0] = 0
    source: Features = Field(validation_alias="from", serialization_alias="from")
    """The features that the GMM reads, and that are transformed."""


StreamSettings = Annotated[AdaptedFeatures | Features, Field(union_mode="left_to_right")]


class ChosenCheckpoint(BaseModel, frozen=True):
    """One of the checkpoints that a model is the mean of."""

    validation: int
    """Its row in the history, from 0."""
    epoch: int
    chunk: int


class ModelHeader(BaseModel, frozen=True):
    """The header of a checkpoint or of `model.safetensors`."""

    model: ModelConfig
    dims: dict[str, int]
    """The width of each feature stream."""
    sizes: dict[str, int]
    """The number of classes of each label stream."""
    features: dict[str, StreamSettings] = Field(default_factory=dict)
    compact: list[str] = Field(default_factory=list)
    """The feature streams that it was trained on in 16 bits."""
    progress: Position | None = None
    """Only in a checkpoint that has been trained."""
    chosen: list[ChosenCheckpoint] | None = None
    """Only in a finished model."""

    @property
    def position(self) -> Position:
        """The `progress` of a checkpoint that must have been trained."""
        assert self.progress
        return self.progress


def save_model(path: Path, arrays: tensors.Arrays, header: ModelHeader) -> None:
    absent = {name for name, value in header if value is None}
    tensors.save(path, arrays, header.model_dump(mode="json", exclude=absent))


def read_model(
    path: str | Path, prefixes: tuple[str, ...] = ("",)
) -> tuple[tensors.Arrays, ModelHeader]:
    """A checkpoint's or a model's arrays whose names start with a prefix, and its header."""
    arrays, header = tensors.load(path, prefixes)
    try:
        return arrays, ModelHeader.model_validate(header)
    except ValidationError as error:
        first = error.errors()[0]
        raise WerflowError(
            f"{path}: this holds no network that werflow can read. Name a model.safetensors. "
            f"({'.'.join(map(str, first['loc']))}: {first['msg']})"
        ) from None
