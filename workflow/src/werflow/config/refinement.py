"""Ways to a lower WER that stand around training and decoding."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from werflow.config.base import Section
from werflow.config.lm import TextLm


class Perturb(Section):
    speeds: list[Annotated[float, Field(ge=0.5, le=2)]] = Field(
        default=[1.0], min_length=1, max_length=20
    )
    """The network trains on a copy of the audio at each speed, such as `[0.9, 1, 1.1]`."""
    volume: float = Field(default=0, ge=0, le=40)
    """Each utterance of each copy is made louder or softer, by up to so many decibels."""
    corrupt: float = Field(default=0, ge=0, le=1)
    """The share of each copy's utterances whose audio gets noise, echo, a telephone or less level.
    `pretrained` sets 0.5."""

    @property
    def active(self) -> bool:
        return bool(self.volume or self.corrupt) or set(self.speeds) != {1}


class Rescore(Section):
    lm: Annotated[str | TextLm, BeforeValidator(TextLm.unless_path)]
    """An ARPA file, or `{text: [...]}`: the LM whose scores replace the graph's in the lattices."""
    replaces: str | None = None
    """With a given `graph`: the `G.fst` that it was made from."""
