"""What a preset is told before it chooses its settings."""

from collections.abc import Callable
from dataclasses import dataclass

from werflow.config.merge import Tree


@dataclass(frozen=True)
class TrainingSpeech:
    """The amount and form of the training data. The defaults stand in until it has been read."""

    hours: float = 1
    audio: bool = True
    """Whether the features are made here, so that they can be perturbed."""
    chain_graph: bool = False
    """Whether a given graph was made from a chain tree, not from a GMM."""
    kaldi: bool = False
    """Whether the alignments and the graph are given."""
    filterbank: bool = True
    """Whether the features are a filterbank that is made here."""
    sat: bool = True
    """Whether a speaker-adaptive GMM may be trained here."""


Preset = Callable[[TrainingSpeech], Tree]
