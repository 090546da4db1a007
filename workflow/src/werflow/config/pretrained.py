"""Models that others have trained, by their name on the Hugging Face hub or their folder."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PositiveInt

from werflow.config.base import Section

Precision = Literal["auto", "fp32", "bf16", "int8"]


def _listed(value: Any) -> Any:
    return value if value is None or isinstance(value, list) else [value]


class Encoder(Section):
    name: str = Field(min_length=1)
    """A model's folder, or its name on the Hugging Face hub, where `NAME@REVISION` pins it."""
    layers: Annotated[list[PositiveInt] | None, BeforeValidator(_listed)] = Field(
        default=None, min_length=1
    )
    """One or several, from 1, whose outputs stand side by side. Default: three upper ones."""
    frame_ms: Literal[10, 20] = 10
    """At 10 each frame comes twice, which suits any model. `model: pretrained` sets 20."""
    precision: Precision = "auto"
    """Of the products. `auto` is `bf16` where the hardware has it. `int8` runs on the CPU."""


class NeuralLm(Section):
    name: str = Field(min_length=1)
    """A causal language model's name on the Hugging Face hub, or its folder."""
    nbest: int = Field(default=20, ge=2, le=1000)
    """The most paths of each lattice that it chooses among."""
