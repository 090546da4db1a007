"""Letter case, where a language's differs from Unicode's default."""

import unicodedata

from werflow.common.files import nfc

_TURKIC = frozenset({"tr", "tur", "az", "aze", "azj", "crh", "gag"})  # I and ı, İ and i are pairs
_GREEK = frozenset({"el", "ell", "gre"})  # words in capitals have no accents


def _is_among(language: str | None, codes: frozenset[str]) -> bool:
    return language is not None and language.partition("-")[0] in codes


def lower(text: str, language: str | None) -> str:
    """
    >>> lower("KIR KİR", "tr"), lower("KIR", "en"), lower("İzmir", "en")
    ('kır kir', 'kir', 'izmir')
    """
    if _is_among(language, _TURKIC):
        text = nfc(text).replace("I", "ı")
    # By default İ becomes an i with a second dot, which no lexicon has.
    return (text.replace("İ", "i") if language else text).lower()


def upper(text: str, language: str | None) -> str:
    """
    >>> upper("kır kir", "tr"), upper("οδός", "el")
    ('KIR KİR', 'ΟΔΟΣ')
    """
    if _is_among(language, _TURKIC):
        text = text.replace("i", "İ")
    elif _is_among(language, _GREEK):
        text = nfc(unicodedata.normalize("NFD", text).replace("\N{COMBINING ACUTE ACCENT}", ""))
    return text.upper()


def fold(text: str, language: str | None) -> str:
    """Equal for words that are written alike in capitals.

    >>> fold("Straße", "de") == fold("STRASSE", "de"), fold("οδός", "el") == fold("ΟΔΟΣ", "el")
    (True, True)
    """
    if _is_among(language, _GREEK):
        text = upper(text, language)
    return lower(text, language).casefold()
