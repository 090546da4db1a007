"""What is a letter, and which ways to type a letter a language treats as one."""

import unicodedata
from functools import cache

import icu
import regex

from werflow.common.files import nfc
from werflow.corpus.languages import alphabet, canonical_language, scripts

LETTER = r"\p{L}\p{M}\p{N}\p{WB=ALetter}\ua700-\ua707\u104c-\u104f\u06fd\u06fe"
"""For a `regex` character class. Unicode's word rules (UAX 29) add tone letters and the like,
and Burmese and Sindhi write a few words as symbols."""
APOSTROPHE_LETTERS = "ʼʻꞌꞋ"
"""They look like apostrophes, but Unicode has them as letters."""

_APOSTROPHE_MARKS = "’‘`´′՚"
JOINERS = "\N{ZERO WIDTH NON-JOINER}\N{ZERO WIDTH JOINER}"
# Soft hyphens, direction marks and their like, Arabic's tatweel, and Armenian's marks of
# intonation, which stand inside a word. Mongolian's selectors are part of its spelling.
_UNSPOKEN = regex.compile(rf"(?V1)[[\p{{DI}}\u0640\u07fa՛՜՞]--[{JOINERS}\u200b\u180b-\u180f]]")
_COMPATIBLE = regex.compile(r"[\ufb00-\ufdff\ufe50-\uffefĲĳĿŀǄ-ǌ\u2f00-\u2fd5]+")
_WORD = regex.compile(r"\p{L}+")
_AROUND = regex.compile(rf"^[^{LETTER}]+|[^{LETTER}]+$")

# What keyboards and older encodings give for a letter. Each applies in a language whose alphabet
# has the letter on the right, and lacks the one on the left.
_STAND_INS = "يی ىی یي كک کك هہ ہه ھه ۃة ةۃ şș ţț șş ðđ đð ǝə əǝ ăӑ ĕӗ çҫ ÿӳ æӕ"
# Two sequences for one letter, which NFC leaves apart: Malayalam's chillus, Bengali's khanda ta,
# the vowel am of Thai and Lao, and Persian's heh with a hamza.
_SEQUENCES = {
    **{f"{base}്\u200d": chillu for base, chillu in zip("ണനരലളക", "ൺൻർൽൾൿ", strict=True)},
    "ত্\u200d": "ৎ",
    "\u0e4d\u0e32": "\u0e33",
    "\u0ecd\u0eb2": "\u0eb3",
    "\u06c0": "\u0647\u0654",
}
_SEQUENCE = regex.compile("|".join(_SEQUENCES))
_HEBREW_MARK = regex.compile(r"""(?<=\p{Hebrew})(?:(?:"|'')(?=\p{Hebrew})|'(?=\p{Hebrew}))""")
_FINAL_GERESH = regex.compile(r"^([^']*[גזץתדח])'")


def bare(token: str) -> str:
    """A written word without the punctuation around it.

    >>> bare("“well-known,”")
    'well-known'
    """
    return _AROUND.sub("", token)


def alike(word: str) -> str:
    """A word as it is compared with others: with ASCII's digits, and without ZWNJ and ZWJ.

    Those shape the letters, so text keeps them, but writers often leave them out.
    """
    if word.isascii():
        return word
    return "".join(str(int(c)) if c.isdecimal() else c for c in word if c not in JOINERS)


def apostrophe_letters(language: str) -> str:
    """The letters of a language's alphabet that look like apostrophes.

    >>> apostrophe_letters("haw"), apostrophe_letters("fr")
    ('ʻ', '')
    """
    return "".join(c for c in APOSTROPHE_LETTERS if any(c in x for x in alphabet(language)))


class Unifier:
    """Writes each letter of a language in one way, however it was typed.

    An apostrophe of any shape becomes `'`. But at a word's edge one that Unicode has as a letter
    stays, unless the language is known to have no such letter, or `'` is `kept` as a letter too.
    `apostrophe` is the shape that the corpus prefers.

    >>> Unifier("ro")("Ţara"), Unifier("quc")("kʼakʼ"), Unifier("en")("goinʼ ｏｎ")
    ('Țara', "k'akʼ", "goin' on")
    """

    def __init__(self, language: str, apostrophe: str = "'", kept: bool = False) -> None:
        letters = alphabet(language)
        pairs = map(tuple, f"{_STAND_INS} {_STAND_INS.upper()}".split())
        table = {
            typed: meant for typed, meant in pairs if typed not in letters and meant in letters
        }
        table |= dict.fromkeys(_APOSTROPHE_MARKS, "'") | {"−": "-", "‐": "-", "‑": "-"}
        if canonical_language(language) == "de" and "ß" not in letters:  # as in Switzerland
            table["ß"] = "ss"
        lettered = apostrophe.strip("'’") or apostrophe_letters(language)
        # In a language that nobody has described, ʻ may well be another letter than ʼ.
        alike = APOSTROPHE_LETTERS if letters or "ʻ" in lettered else "ʼꞌꞋ"
        edge = "'" if kept else lettered[:1] or ("'" if letters else "ʼ")
        self._table = str.maketrans(table | dict.fromkeys(alike, edge))
        other = rf"[[\p{{L}}\p{{M}}]--[{edge}]]"
        self._inner = regex.compile(rf"(?V1)(?<={other}){edge}(?={other})")
        self._native = letters if scripts(language) & {"Cyrl", "Grek"} else frozenset()

    def __call__(self, text: str) -> str:
        if text.isascii():
            return text.replace("`", "'")
        text = _UNSPOKEN.sub("", text)
        text = nfc(_COMPATIBLE.sub(lambda forms: unicodedata.normalize("NFKC", forms[0]), text))
        text = _SEQUENCE.sub(lambda sequence: _SEQUENCES[sequence[0]], text)
        text = self._inner.sub("'", text.translate(self._table))
        text = _HEBREW_MARK.sub(lambda mark: "׳" if mark[0] == "'" else "״", text)
        text = _FINAL_GERESH.sub(r"\1׳", text)
        return _WORD.sub(self._in_one_script, text) if self._native else text

    def _in_one_script(self, word: regex.Match[str]) -> str:
        """A Cyrillic or Greek word without the Latin look-alikes that were typed into it."""
        latin = {c for c in word[0] if c.isascii()}
        if not latin or self._native.isdisjoint(word[0]):
            return word[0]
        native = {c: _look_alikes(c) & self._native for c in latin}
        if not all(native.values()):
            return word[0]
        return "".join(min(native[c]) if c in native else c for c in word[0])


@cache
def _look_alikes(latin: str) -> set[str]:
    """The Greek and Cyrillic letters of the same case that Unicode lists as confusable with it."""
    checker, letters = icu.SpoofChecker(), map(chr, range(0x370, 0x500))
    shape = checker.getSkeleton(0, latin)
    same_case = (c for c in letters if c.isalpha() and c.isupper() == latin.isupper())
    return {c for c in same_case if checker.getSkeleton(0, c) == shape}


@cache
def unifier(language: str, apostrophe: str = "'", kept: bool = False) -> Unifier:
    return Unifier(language, apostrophe, kept)
