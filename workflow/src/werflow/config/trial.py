"""What the planner and the process that tries a user's networks say to each other."""

from werflow.config.base import Section
from werflow.config.model import ModelConfig


class NetworkTrial(Section):
    """A model to build, with the widths of its features and the sizes of its labels."""

    model: ModelConfig
    widths: dict[str, int]
    sizes: dict[str, int]


class Touched(Section):
    """The files and folders that the networks' code read and listed."""

    read: list[str]
    """The files that it opened, or looked for in vain."""
    listed: list[str]
    finished: bool
