"""From text as it is written to the words that are said."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import NamedTuple

from werflow.common.files import nfc
from werflow.config.data import Language
from werflow.config.normalise import Normalise
from werflow.corpus.case import lower, upper
from werflow.corpus.numbers import MONEY, SCALES, numbers_of
from werflow_runtime.segments import Segment

ABBREVIATIONS = {"en": {"mr": "mister", "mrs": "missus"}}
JOINERS = "'\u200c\u200d·׳״"  # part of a word between two letters, and punctuation elsewhere
REMEMBERED = 2**20  # distinct written words

_TAG = re.compile(r"(\[[^\[\]]{1,40}\]|\{[^{}]{1,40}\}|<(?!\s)[^<>]{1,40}(?<!\s)>|!SIL\b)")
_MARKUP = re.compile(r"</?(?:[ibus]|eps|font[^<>]*)>|\{\\[^{}]*\}|^#0$", re.I)  # subtitles', LMs'
_APOSTROPHES = str.maketrans(dict.fromkeys("’‘ʼ`´′", "'"))
_INVISIBLE = re.compile("[\u00ad\u0640\u200e\u200f\u2060\ufe00-\ufe0f\ufeff]")
_PRESENTATION = re.compile("[\ufb00-\ufdff\ufe70-\uffef]+")  # ligatures and full-width forms
_MARKS = "".join(c for c in map(chr, range(0x300, 0x2000)) if unicodedata.category(c)[0] == "M")
_LETTER = rf"[\w{_MARKS}]"  # to Python, an Indic vowel sign ends a word
_GLUE = "\0"


class Token(NamedTuple):
    written: str
    words: tuple[str, ...]
    """What is said for it: nothing for a dash, and several words for a number."""


def _whole_words(sources: Iterable[str]) -> str:
    """A pattern for any of them, the longest first, that does not match inside a word."""
    longest = sorted(sources, key=len, reverse=True)
    either = "|".join(r"\s+".join(map(re.escape, each.split())) for each in longest)
    start = rf"(?:(?<!{_LETTER})(?<!\w['’])|(?!{_LETTER}))"
    end = rf"(?:(?!['’]?{_LETTER})|(?<!{_LETTER}))"
    return start + "(?:" + either.replace("'", "['’]") + ")" + end if either else "(?!)"


class Normaliser:
    """Sets the case, spells out numbers, drops punctuation and keeps each noise tag as one word.

    >>> Normaliser("en")("“Well,” said Mr. O’Neil [door slams] — it's $2.50.")
    "well said mister o'neil [door_slams] it's two dollars fifty cents"
    """

    def __init__(self, language: str, rules: Normalise | None = None) -> None:
        self.language, self.rules = language, rules or Normalise()
        self._numbers = numbers_of(language) if self.rules.numbers else None
        own = {nfc(k).strip().translate(_APOSTROPHES): v for k, v in self.rules.replace.items()}
        given = ABBREVIATIONS.get(language.partition("-")[0], {}) | own
        self._replacements = {self._key(source): said for source, said in given.items()}
        self._sources = re.compile(_whole_words(given), re.I)
        self._phrases = [source for source in given if len(source.split()) > 1]
        self._letters = {self._cased(nfc(k)): self._cased(v) for k, v in self.rules.letters.items()}
        self._words = lru_cache(REMEMBERED)(self._find_words)

    def __call__(self, text: str) -> str:
        return " ".join([word for token in self.split(text) for word in self._words(token)])

    def utterances(self, given: Iterable[Segment]) -> list[Segment]:
        return [replace(u, text=self(u.text), written=u.text) if u.text else u for u in given]

    def tokens(self, text: str) -> list[Token]:
        """
        >>> Normaliser("en").tokens("Go, 21!")
        [Token(written='Go,', words=('go',)), Token(written='21!', words=('twenty', 'one'))]
        """
        return [Token(token, self._words(token)) for token in self.split(text)]

    @cached_property
    def _spans(self) -> re.Pattern[str]:
        """What has spaces in it, and must be read as a whole."""
        money = rf"[{''.join(MONEY)}][\d.,]+\s(?:{SCALES})\b"
        # With a plain space, "2 100" may well be two numbers.
        thousands = r"\d[\u00a0\u2009\u202f](?=\d{3}(?!\d))"
        return re.compile(
            "|".join([_TAG.pattern, money, thousands, _whole_words(self._phrases)]), re.I
        )

    def split(self, text: str) -> list[str]:
        """The written words, of which each is normalised by itself."""
        text = nfc(text).replace("\u200b", " ").replace(_GLUE, " ")
        if not (self._phrases or re.search(r"[\d\[{<]", text)):  # most lines, and much quicker
            return text.split()
        glued = self._spans.sub(lambda span: re.sub(r"\s+", _GLUE, span[0]), text)
        return [token.replace(_GLUE, " ") for token in glued.split()]

    def _key(self, source: str) -> str:
        return lower(" ".join(source.split()), self.language)

    def _cased(self, text: str) -> str:
        if self.rules.case == "keep":
            return text
        return nfc((lower if self.rules.case == "lower" else upper)(text, self.language))

    def _find_words(self, token: str) -> tuple[str, ...]:
        token = _INVISIBLE.sub("", _MARKUP.sub(" ", token)).translate(_APOSTROPHES)
        token = _PRESENTATION.sub(lambda forms: unicodedata.normalize("NFKC", forms[0]), token)
        token = self._sources.sub(self._replaced, token)
        words: list[str] = []
        for number, part in enumerate(_TAG.split(token)):
            words += self._tag(part) if number % 2 else self._spoken(part)
        return tuple(words)

    def _replaced(self, found: re.Match[str]) -> str:
        return f" {self._replacements.get(self._key(found[0]), found[0])} "

    def _tag(self, tag: str) -> list[str]:
        name = "_".join(tag[1:-1].lower().split())
        if tag == "!SIL" or not name:
            return [tag] if name else []
        return [f"<{name}>" if tag[0] == "<" else f"[{name}]"]

    def _is_letter(self, character: str) -> bool:
        return unicodedata.category(character)[0] in "LMN" or character in self.rules.keep

    def _spoken(self, text: str) -> list[str]:
        text = self._cased(self._numbers(text) if self._numbers and not text.isalpha() else text)
        for source, target in self._letters.items():
            text = text.replace(source, target)
        kept = "".join(c if self._is_letter(c) or c in JOINERS else " " for c in text)
        loose = "".join(set(JOINERS).difference(self.rules.keep))
        words = (word.strip(loose) for word in kept.split())
        return [word for word in words if any(map(str.isalnum, word))]


class Spelling(Normalise):
    """All that decides how text is normalised, as a step or an export holds it."""

    language: Language

    def normaliser(self) -> Normaliser:
        return Normaliser(self.language, self)
