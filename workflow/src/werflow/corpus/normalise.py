"""From text as it is written to the words that are said."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

import regex

from werflow.common.files import nfc
from werflow.config.data import Language
from werflow.config.normalise import Normalise
from werflow.corpus import numbers, unspaced
from werflow.corpus.case import lower, upper
from werflow.corpus.english import EnglishNumbers
from werflow.corpus.languages import UNDETERMINED, alphabet, canonical_language
from werflow.corpus.letters import JOINERS, LETTER, apostrophe_letters, unifier
from werflow.corpus.lexicon import Lexicon, is_marker, spelled
from werflow_runtime.segments import Segment

ABBREVIATIONS = {"en": {"mr": "mister", "mrs": "missus"}}
REMEMBERED = 2**20  # distinct written words

TAG = regex.compile(r"(\[[^\[\]]{1,40}\]|\{[^{}]{1,40}\}|<(?!\s)[^<>]{1,40}(?<!\s)>|!SIL\b)")
MARKUP = regex.compile(r"(?i)</?(?:[ibus]|eps|font[^<>]*)>|\{\\[^{}]*\}|^#0$")  # subtitles', LMs'
_MAY_SPAN = regex.compile(r"[\d\[{<]")
_NUMERIC = regex.compile(rf"[\p{{N}}+=@]|{numbers.SIGN}")
_SOUNDED = regex.compile(rf"(?![\p{{M}}\p{{Sk}}])[{LETTER}]")
_INNER_MARKS = f"'{JOINERS}·‧״"  # part of a word between two letters, and punctuation elsewhere
_GLUE = "\0"


class Token(NamedTuple):
    """A written word, and the words that it is normalised to."""

    written: str
    words: tuple[str, ...]
    """What is said for it: nothing for a dash, and several words for a number."""


class Spelling(Normalise):
    """All that decides how text is normalised, as a step or an export holds it."""

    language: Language | None
    """With None, words stay as they are written, but for their case."""
    apostrophe: str = ""
    """The shape that all apostrophes get. By default `'`, or the okina where that is a letter."""
    unspaced: bool = False
    """Whether to find the words in scripts that put no spaces between them."""
    unspaced_words: str = ""
    """The lexicon's words in those scripts. Without any, ICU's dictionaries find the words."""

    sounds: dict[str, str] = {}  # noqa: RUF012 (pydantic copies it)
    """The config's table of letters and their sounds."""

    def spelled(self, words: Iterable[str]) -> Lexicon:
        """The words' pronunciations by their letters."""
        return spelled(words, self.language, self.sounded, self.sounds)

    @property
    def kept(self) -> str:
        """`keep`, as the marks are once they are unified: an apostrophe of any shape is `'`."""
        marks = unifier(UNDETERMINED, "ʻ", kept=True)
        return "".join(sorted(set(map(marks, self.keep))))

    @property
    def sounded(self) -> str:
        """The marks that are letters, and so have phones where words are spelled by letters."""
        return self.kept + ("'" if apostrophe_letters(self.language or UNDETERMINED) else "")

    def normaliser(self) -> "Normaliser":
        return Normaliser(self.language, self)


@cache
def numbers_of(code: str) -> numbers.Numbers | None:
    """What spells out a language's numbers. None if CLDR has no rules for them."""
    kind = EnglishNumbers if canonical_language(code) == "en" else numbers.Numbers
    return kind(code) if numbers.spellers(code) else None


def _whole_words(sources: Iterable[str]) -> str:
    """A pattern for any of them, the longest first, that does not match inside a word."""
    longest = sorted(sources, key=len, reverse=True)
    either = "|".join(r"\s+".join(map(regex.escape, source.split())) for source in longest)
    start = rf"(?:(?<![{LETTER}]['’]?)|(?![{LETTER}]))"
    end = rf"(?:(?!['’]?[{LETTER}])|(?<![{LETTER}]))"
    return start + "(?:" + either.replace("'", "['’]") + ")" + end if either else "(?!)"


def _word_pattern(keep: str) -> regex.Pattern[str]:
    """A word or a sign, once numbers are spelled out. One that is not keeps its separators."""
    letters = f"[{LETTER}{regex.escape(keep, special_only=False)}]+"
    joiners = [f"[{_INNER_MARKS}]+", rf"(?<=\d)[{numbers.SEPARATORS}](?=\d)", numbers.SUFFIX]
    joiners.append(r"(?<=\p{WB=ALetter}\p{M}*):(?=\p{WB=ALetter})")  # a mark of length
    start = rf"(?:{numbers.MINUS})?(?:{numbers.LEADING_POINT})?"
    ordinal_dot = r"(?:(?<=\d)\.(?=\s\p{L}))?"
    word = f"{start}{letters}(?:(?:{'|'.join(joiners)}){letters})*{ordinal_dot}"
    return regex.compile(f"(?P<word>{word})|(?P<sign>{numbers.SIGN})")


class Normaliser:
    """Sets the case, spells out numbers, drops punctuation and keeps each noise tag as one word.

    >>> Normaliser("en")("“Well,” said Mr. O’Neil [door slams] — it's $2.50.")
    "well said mister o'neil [door_slams] it's two dollars fifty cents"
    >>> Normaliser(None, Normalise(case="upper"))("Well, [noise] 2")
    'WELL, [noise] 2'
    """

    def __init__(self, language: str | None, rules: Normalise | None = None) -> None:
        spelling = Spelling.model_validate(dict(rules or {}) | {"language": language})
        self.spelling, self.language, code = spelling, language, language or UNDETERMINED
        self.keep, self._shapes = spelling.kept, apostrophe_letters(code)
        self._apostrophe = spelling.apostrophe or ("ʻ" if self._shapes == "ʻ" else "'")
        self.unify = unifier(code, self._apostrophe, "'" in self.keep)
        self._numbers = numbers_of(code) if spelling.numbers else None
        given = {self.unify(nfc(k)).strip(): spoken for k, spoken in spelling.replace.items()}
        given = ABBREVIATIONS.get(canonical_language(code), {}) | given
        self._replacements = {self._key(source): spoken for source, spoken in given.items()}
        self._sources = regex.compile(_whole_words(given), regex.I)
        self._phrases = [x for x in (*given, *map(nfc, spelling.replace)) if len(x.split()) > 1]
        self._letters = {
            self._cased(self.unify(nfc(source))): self._cased(target)
            for source, target in spelling.letters.items()
        }
        self._word = _word_pattern(self.keep)
        self._lexicon = frozenset(spelling.unspaced_words.split())
        self._splitter = unspaced.splitter(self._lexicon) if spelling.unspaced else None
        self.words = lru_cache(REMEMBERED)(self._find_words)
        """What is said for one written word."""

    def __call__(self, text: str) -> str:
        if not self.language:
            return self.recased(text)
        return " ".join([word for token in self.split(text) for word in self.words(token)])

    def retyped(self, word: str) -> str:
        """A word with each letter typed as in normalised text, and no other change."""
        return self._shaped(self.unify(word))

    def recased(self, text: str) -> str:
        """Text in the chosen case, but for its tags, and with no other change."""
        if "<" in text or "[" in text or "!" in text:
            return " ".join(w if is_marker(w) else self._cased(w) for w in text.split(" "))
        return self._cased(text)

    def utterances(self, given: Iterable[Segment]) -> list[Segment]:
        return [replace(u, text=self(u.text), written=u.text) if u.text else u for u in given]

    def tokens(self, text: str) -> list[Token]:
        """Each written word, with what is said for it.

        >>> Normaliser("en").tokens("Go, 21!")
        [Token(written='Go,', words=('go',)), Token(written='21!', words=('twenty', 'one'))]
        """
        return [Token(token, self.words(token)) for token in self.split(text)]

    @cached_property
    def _spans(self) -> regex.Pattern[str]:
        """What has spaces in it, and must be read as a whole."""
        spans = self._numbers.spans if self._numbers else []
        return regex.compile("|".join([TAG.pattern, *spans, _whole_words(self._phrases)]), regex.I)

    def split(self, text: str) -> list[str]:
        """The written words, of which each is normalised by itself."""
        text = nfc(text).replace("\u200b", " ").replace(_GLUE, " ")
        if self._phrases or _MAY_SPAN.search(text):  # few lines, and much slower
            glued = self._spans.sub(lambda span: regex.sub(r"\s+", _GLUE, span[0]), text)
            tokens = [token.replace(_GLUE, " ") for token in glued.split()]
        else:
            tokens = text.split()
        return list(self._split_runs(tokens)) if self._splitter else tokens

    def _split_runs(self, tokens: Iterable[str]) -> Iterator[str]:
        for token in tokens:
            if self._splitter and not (token in self._lexicon or " " in token or TAG.search(token)):
                yield from unspaced.split_token(token, self._splitter)
            else:
                yield token

    def _key(self, source: str) -> str:
        return lower(" ".join(source.split()), self.language)

    def _cased(self, text: str) -> str:
        if self.spelling.case == "keep":
            return text
        return nfc((lower if self.spelling.case == "lower" else upper)(text, self.language))

    def _find_words(self, token: str) -> tuple[str, ...]:
        token = self._sources.sub(self._replaced, self.unify(MARKUP.sub(" ", token)))
        words: list[str] = []
        for number, part in enumerate(TAG.split(token)):
            words += self._tag(part) if number % 2 else self._spoken(part)
        return tuple(self._split_runs(words) if self._splitter else words)

    def _replaced(self, source: regex.Match[str]) -> str:
        return f" {self.unify(self._replacements.get(self._key(source[0]), source[0]))} "

    def _tag(self, tag: str) -> list[str]:
        name = "_".join(tag[1:-1].lower().split())
        if tag == "!SIL" or not name:
            return [tag] if name else []
        return [f"<{name}>" if tag[0] == "<" else f"[{name}]"]

    def _spelled_out(self, text: str) -> str:
        """The text with numbers and signs in words. Kept signs and digits inside words stay."""
        if not self._numbers or text.isalpha():
            return text
        if any(map(str.isalpha, text)) and not _NUMERIC.search(text.translate(self._unkept)):
            return text
        return self._numbers(text)

    @cached_property
    def _unkept(self) -> dict[int, None]:
        return dict.fromkeys(map(ord, self.keep))

    def _spoken(self, text: str) -> list[str]:
        text = self._cased(self._spelled_out(text))
        for source, target in self._letters.items():
            text = text.replace(source, target)
        matches = self._word.finditer(text)
        words = [x[0] for x in matches if x["sign"] or _SOUNDED.search(x[0])]
        return list(map(self._shaped, words))

    def _shaped(self, word: str) -> str:
        """A word with the corpus's own apostrophe, or with that of a digraph such as Uzbek's oʻ."""
        if len(self._shapes) < 2 or self._apostrophe == "'":
            return word.replace("'", self._apostrophe)
        letters = alphabet(self.language or UNDETERMINED)

        def shape(match: regex.Match[str]) -> str:
            return next((x for x in self._shapes if match[1] + x in letters), self._shapes[0])

        return regex.sub(rf"(?<=(.))['{self._shapes}]", shape, word)
