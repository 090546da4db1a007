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
    running_mean: bool = True
    """Whether the user's keys leave that filterbank free to lose a running mean."""
    adapted: bool = False
    """Whether the user asks for a stream of fMLLR features beside it, named `adapted`."""
    lexicon_and_text: bool = False
    """Whether the user gives a lexicon, and text to estimate the LM from."""
    effort: float = 1
    """The config's `effort`."""


Preset = Callable[[TrainingSpeech], Tree]
