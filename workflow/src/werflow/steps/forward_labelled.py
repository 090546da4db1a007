"""A forward pass whose scores are kept only until the chunk has been aligned by them."""

from werflow.steps.forward_chunk import run

__all__ = ["run"]
