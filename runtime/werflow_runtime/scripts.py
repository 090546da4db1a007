"""Running text in scripts that put no spaces between words, such as Chinese, Japanese and Thai."""

import unicodedata
from collections.abc import Iterable

# The first words of the Unicode names of these scripts' letters, and of their punctuation.
_UNSPACED = (
    *("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "HALFWIDTH KATAKANA", "BOPOMOFO", "YI "),
    *("THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN", "TAI THAM", "NEW TAI LUE"),
    *("JAVANESE", "BALINESE"),
)
_TSHEG = "\N{TIBETAN MARK INTERSYLLABIC TSHEG}"


def is_unspaced(character: str) -> bool:
    """Whether a character is of a script that is written without spaces between its words."""
    return not character.isascii() and unicodedata.name(character, "").startswith(_UNSPACED)


def _is_wide(character: str) -> bool:
    return unicodedata.east_asian_width(character) in "WF"


def _separator(before: str, after: str) -> str:
    """What stands between a word that ends in `before` and one that starts with `after`."""
    if not all(is_unspaced(c) or (_is_wide(c) and not c.isalnum()) for c in (before, after)):
        return " "
    is_tibetan_letter = unicodedata.category(before)[0] in "LM" and "\u0f00" < before < "\u1000"
    return _TSHEG if is_tibetan_letter else ""


def join_words(words: Iterable[str]) -> str:
    """Words as their readers expect them: with spaces, but not inside a script that has none.

    >>> join_words(["今日", "は", "New", "York", "です"]), join_words(["오늘", "날씨"])
    ('今日は New York です', '오늘 날씨')
    """
    parts: list[str] = []
    for word in filter(None, words):
        parts += [_separator(parts[-1][-1], word[0]), word] if parts else [word]
    return "".join(parts)


def columns(text: str) -> int:
    """The width of a text on screen, where a Chinese character takes two and a mark none.

    >>> columns("to"), columns("今日"), columns("ที่")
    (2, 4, 1)
    """
    return sum(1 + _is_wide(c) for c in text if unicodedata.category(c) != "Mn")
