"""What the planner and the process that tries a user's networks say to each other."""

from werflow.config.base import Section
from werflow.config.model import ModelConfig


class Trial(Section):
    model: ModelConfig
    widths: dict[str, int]
    sizes: dict[str, int]


class Touched(Section):
    read: list[str]
    """With those that it looked for in vain."""
    listed: list[str]
    finished: bool
