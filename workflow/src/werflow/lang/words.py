"""Words with their pronunciations, as alignment and graph building take them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from werflow.config.base import Section


class Pronunciation(NamedTuple):
    phones: tuple[str, ...]
    probability: float = 1.0
    pause: float = 0.5
    """The chance that silence follows."""


Lexicon = Mapping[str, Sequence[Pronunciation]]


class Transcripts(Section):
    """A chunk's text by utterance, in the order of its features."""

    text: dict[str, str]
    lexicon: dict[str, list[Pronunciation]]
    """A word that is not here is OOV, and is aligned as spoken noise."""


class Vocabulary(Section):
    """What a decoding graph can say."""

    spellings: dict[str, str]
    """The lexicon's spelling of each of the language model's words."""
    lexicon: dict[str, list[Pronunciation]]
