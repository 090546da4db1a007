"""Spelling words by a table of letters and their sounds."""

import re
import unicodedata
from collections.abc import Mapping
from functools import cache

Sounds = Mapping[str, str]
"""Small letters, groups of them or accents, each with its phones. Spaces part several phones."""


@cache
def _pattern(groups: tuple[str, ...]) -> re.Pattern[str]:
    """Any of the groups, the longest first, unless an accent that is no group comes next."""
    either = "|".join(map(re.escape, sorted(groups, key=len, reverse=True)))
    return re.compile(f"({either})(?=(?:{either})|[^\u0300-\u036f]|$)")


def sounds_of(word: str, table: Sounds) -> list[str]:
    r"""A word's phones. A letter that is not in the table is its own phone.

    >>> sounds_of("chháñna", {"ch": "C", "chh": "C h", "\u0301": "", "n": "N"})
    ['C', 'h', 'a', 'ñ', 'N', 'a']
    """
    if not table:
        return list(word)
    table = {unicodedata.normalize("NFD", group): phones for group, phones in table.items()}
    parts = _pattern(tuple(table)).split(unicodedata.normalize("NFD", word))
    return [
        phone
        for number, part in enumerate(parts)
        for phone in (table[part].split() if number % 2 else unicodedata.normalize("NFC", part))
    ]
