"""Language codes, and what Unicode's CLDR knows of each language."""

from functools import cache

import icu

UNDETERMINED = "und"
"""ISO 639's code for a language that is not known. Only Unicode's general rules apply to it."""


@cache
def canonical_language(code: str) -> str:
    """The one name of the language that any ISO 639 code stands for, without region or script.

    It has two letters if there is such a code, and a macrolanguage's main member takes its name.

    >>> [canonical_language(code) for code in ("deu", "ger", "cmn", "pt-BR", "iw", "tl", "haw")]
    ['de', 'de', 'zh', 'pt', 'he', 'fil', 'haw']
    """
    return str(icu.Locale.createCanonical(code).getLanguage()) or code


@cache
def _cldr_languages() -> frozenset[str]:
    return frozenset(name.partition("_")[0] for name in icu.Locale.getAvailableLocales())


@cache
def cldr_locale(code: str) -> icu.Locale | None:
    """ICU's locale for a code, with its likeliest script and region. None if CLDR lacks it.

    Asked about a language that it lacks, ICU would answer with the machine's own.
    """
    if canonical_language(code) not in _cldr_languages():
        return None
    locale = icu.Locale.createCanonical(code)
    locale.addLikelySubtags()
    locale.setKeywordValue("numbers", "latn")
    return locale


@cache
def alphabet(code: str) -> frozenset[str]:
    """A language's letters in both cases, and its digraphs. Empty if CLDR lacks it.

    >>> "ș" in alphabet("ron"), "ş" in alphabet("ron"), alphabet("quc")
    (True, False, frozenset())
    """
    if not (locale := cldr_locale(code)):
        return frozenset()
    letters = list(icu.LocaleData(locale.getBaseName()).getExemplarSet())
    return frozenset([*letters, *map(str.upper, letters)])


def script_of(character: str) -> str:
    """The ISO 15924 code of a character's script, such as Latn. Zyyy is common to all scripts."""
    return icu.Script.getScript(ord(character)).getShortName()


@cache
def scripts(code: str) -> frozenset[str]:
    """The scripts of a language's alphabet.

    >>> sorted(scripts("jpn")), scripts("sr-Latn")
    (['Hani', 'Hira', 'Kana'], frozenset({'Latn'}))
    """
    return frozenset(map(script_of, set("".join(alphabet(code))))) - {"Zyyy", "Zinh"}
