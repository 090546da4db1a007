"""N-gram language models that are estimated from the user's text."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field

from werflow.config.base import Section


class TextLm(Section):
    text: Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)] = Field(
        min_length=1
    )
    """Files with a sentence on each line, plain or gzipped."""
    order: int | None = Field(default=None, ge=1, le=6)
    """The longest n-gram. Default: `lm_order`."""
    vocabulary: int = Field(default=200_000, ge=1)
    """The text's commonest words are added to those of the transcripts, up to so many in all."""
    weight: float | None = Field(default=None, ge=0, le=1)
    """The share of the training transcripts' n-gram. Default: the best for dev's perplexity."""
    prune: float = Field(default=0, ge=0, le=1)
    """An n-gram is dropped if that raises perplexity by less than this share."""

    @classmethod
    def unless_path(cls, value: object) -> Self | str | None:
        """A path as it is, or else the section. A union would report a fault for each member."""
        if isinstance(value, list):
            raise ValueError("expected an ARPA file's path, or `{text: [FILE, ...]}`.")
        return value if value is None or isinstance(value, str) else cls.model_validate(value)


class GraphLm(TextLm):
    prune: float = Field(default=1e-6, ge=0, le=1)
    """The graph lacks the n-grams whose loss raises perplexity by less than this share."""
    rescore: bool = True
    """Rescore the lattices with the unpruned model, unless `rescore.lm` names another."""
