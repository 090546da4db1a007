"""A transcript's words, and the references that are scored against."""

import re
from typing import NamedTuple

from werflow.common.files import nfc

# The kinds of a reader's errors that matter only where transcripts are needed.
MISSING_TEXT, UNREADABLE_TEXT = "missing transcript", "unreadable transcript"
UNCHOSEN_TIERS = "tiers that mark the same speech"

_BLANKS = re.compile(r"[\s\u200b]+")


def split_words(text: str) -> list[str]:
    """The words of a text.

    >>> split_words(" two\\twords ")
    ['two', 'words']
    """
    return text.split() if text.isascii() else [w for w in _BLANKS.split(nfc(text)) if w]


def single_spaced(text: str) -> str:
    """The words of `text`, with one space between them."""
    if text.isprintable() and "  " not in text:  # nearly every line, and much quicker
        return nfc(text.strip())
    return " ".join(split_words(text))


class Reference(NamedTuple):
    """What scoring needs of an utterance."""

    id: str
    speaker: str
    text: str | None
