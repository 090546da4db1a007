"""Letter case, where a language's differs from Unicode's default."""

import unicodedata
from typing import Literal

from werflow.common.files import nfc
from werflow.corpus.languages import canonical_language

_TURKIC = frozenset({"tr", "az", "crh", "gag"})  # I and ı, İ and i are pairs
_GREEK = frozenset({"el"})  # words in capitals have no accents


def _is_among(language: str | None, codes: frozenset[str]) -> bool:
    return language is not None and canonical_language(language) in codes


def case_of(text: str) -> Literal["lower", "upper", "keep"]:
    """The setting of `normalise.case` that writes other text as this one is written."""
    return "upper" if text.isupper() else "lower" if text.islower() else "keep"


def lower(text: str, language: str | None) -> str:
    """Text in small letters.

    >>> lower("KIR KİR", "tr"), lower("KIR", "en"), lower("İzmir", "en")
    ('kır kir', 'kir', 'izmir')
    """
    if _is_among(language, _TURKIC):
        text = nfc(text).replace("I", "ı")
    # By default İ becomes an i with a second dot, which no lexicon has.
    return (text.replace("İ", "i") if language else text).lower()


def upper(text: str, language: str | None) -> str:
    """Text in capitals.

    >>> upper("kır kir", "tr"), upper("οδός", "el")
    ('KIR KİR', 'ΟΔΟΣ')
    """
    if _is_among(language, _TURKIC):
        text = text.replace("i", "İ")
    elif _is_among(language, _GREEK):
        text = nfc(unicodedata.normalize("NFD", text).replace("\N{COMBINING ACUTE ACCENT}", ""))
    return text.upper()


def fold(text: str, language: str | None) -> str:
    """A form that is equal for words that are written alike in capitals.

    >>> fold("Straße", "de") == fold("STRASSE", "de"), fold("οδός", "el") == fold("ΟΔΟΣ", "el")
    (True, True)
    """
    if _is_among(language, _GREEK):
        text = upper(text, language)
    return lower(text, language).casefold()
