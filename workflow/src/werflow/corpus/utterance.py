"""What a dataset is, whichever form it came in."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from werflow.files import nfc

_BLANKS = re.compile(r"[\s\u200b]+")


def split_words(text: str) -> list[str]:
    """
    >>> split_words(" two\\twords ")
    ['two', 'words']
    """
    return text.split() if text.isascii() else [w for w in _BLANKS.split(nfc(text)) if w]


def single_spaced(text: str) -> str:
    """The words of `text`, with one space between them."""
    if text.isprintable() and "  " not in text:  # nearly every line, and much quicker
        return nfc(text.strip())
    return " ".join(split_words(text))


@dataclass(slots=True)
class Utterance:
    id: str
    speaker: str
    text: str | None = None
    """Words with one space between them. None in a set that has no transcripts."""
    audio: str | None = None
    """A path, or a shell command if it ends in `|`."""
    span: tuple[float, float] | None = None
    """Start and end within the recording, in seconds. An end of -1 is the recording's."""
    place: str = ""
    """The `file:line` that names the audio."""
    recording: str | None = None
    """The id of the recording that `span` is a part of."""
    written: str | None = None
    """The user's own text, if `text` has been normalised."""


class Reference(NamedTuple):
    """What scoring needs of an utterance."""

    id: str
    speaker: str
    text: str | None
