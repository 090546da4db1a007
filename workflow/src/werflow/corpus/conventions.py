"""How a corpus is spelled, where its lexicon and its transcripts show it."""

import string
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import regex

from werflow.config.normalise import Normalise
from werflow.corpus import unspaced
from werflow.corpus.case import lower
from werflow.corpus.languages import alphabet, script_of, scripts
from werflow.corpus.letters import APOSTROPHE_LETTERS, LETTER, apostrophe_letters, unifier
from werflow.corpus.lexicon import Lexicon, is_marker
from werflow.corpus.normalise import Spelling

# Shares of a lexicon's words. Any lexicon has a few such as "ac/dc", "mp3" and "US" beside "us".
WITH_MARK, WITH_DIGIT, WITH_CASE = 0.02, 0.1, 0.1
SAMPLE = 1000  # transcripts

_MARK = regex.compile(
    rf"""(?V1)[[^{LETTER}\p{{Cf}}\p{{Pd}}\p{{Ps}}\p{{Pe}}\p{{Pi}}\p{{Pf}}]--[.,;"_…']]|^'|'$"""
)
_LETTER_AND_DIGIT = regex.compile(r"\p{L}\p{M}*\d|\d\p{L}")
_INNER_CAPITAL = regex.compile(r"\p{Ll}\p{Lu}")


class LexiconSpelling(NamedTuple):
    """What a lexicon's words show of their orthography."""

    letters: str = ""
    """Marks and digits that it uses as letters."""
    case_pairs: Sequence[Sequence[str]] = ()
    """Words that differ only in their case, and are said differently."""
    needs_case: bool = False
    """Whether capitals are letters of their own."""
    unspaced_words: str = ""


def _marks_as_letters(lexicon: Lexicon, words: Sequence[str], language: str) -> str:
    """The marks that many words have, unless a word sounds the same with and without them."""
    unify, holders = unifier(language), dict[str, list[str]]()
    for word in (word for word in words if not word.isalnum()):
        for mark in set(_MARK.findall(unify(word))):
            holders.setdefault(mark, []).append(word)
    if alphabet(language) and not apostrophe_letters(language):
        holders.pop("'", None)  # it is an elision's

    def is_letter(mark: str) -> bool:
        entries = lexicon.entries
        pairs = ((entries[x], entries.get(unify(x).replace(mark, ""))) for x in holders[mark])
        alike = [marked.keys() == plain.keys() for marked, plain in pairs if plain]
        return len(holders[mark]) >= WITH_MARK * len(words) and 2 * sum(alike) <= len(alike)

    return "".join(sorted(filter(is_letter, holders)))


def lexicon_spelling(lexicon: Lexicon, language: str) -> LexiconSpelling:
    """What a lexicon shows of how words are spelled: their case, and the marks in them."""
    words = [
        word for word in lexicon.entries if not is_marker(word) and any(map(str.isalpha, word))
    ]
    by_lower: dict[str, list[str]] = {}
    for word in words:
        by_lower.setdefault(lower(word, language), []).append(word)
    pairs = [
        forms
        for forms in by_lower.values()
        if len({frozenset(lexicon.entries[form]) for form in forms}) > 1
    ]
    cased = {*filter(_INNER_CAPITAL.search, words), *(form for forms in pairs for form in forms)}
    numbered = list(filter(_LETTER_AND_DIGIT.search, words))
    digits = sorted(set(string.digits) & set("".join(numbered)))
    return LexiconSpelling(
        _marks_as_letters(lexicon, words, language)
        + ("".join(digits) if len(numbered) > WITH_DIGIT * len(words) else ""),
        pairs,
        bool(pairs) and len(cased) > WITH_CASE * len(words),
        " ".join(filter(unspaced.RUN.search, words)),
    )


def _with_script(language: str, characters: Counter[str]) -> str:
    """The code, with the text's script if that is not the language's usual one, as in sr-Latn."""
    counts = Counter[str]()
    for character in filter(str.isalpha, characters):
        counts[script_of(character)] += characters[character]
    usual, (first, *subtags) = scripts(language), language.split("-")
    is_given = any(len(subtag) == 4 for subtag in subtags)
    if is_given or not usual or 10 * sum(counts[script] for script in usual) >= counts.total():
        return language
    return "-".join([first, counts.most_common(1)[0][0], *subtags])


def corpus_spelling(
    language: str, rules: Normalise, transcripts: Sequence[str], lexicon: LexiconSpelling
) -> Spelling:
    """The user's rules, with what the lexicon and the transcripts as they were written add."""
    sample = transcripts[:: len(transcripts) // SAMPLE + 1]
    characters = Counter("".join(sample))
    characters["'"] += characters["’"] + characters["‘"]
    apostrophe = max("'" + APOSTROPHE_LETTERS, key=characters.__getitem__)
    keeps_case = lexicon.needs_case and "case" not in rules.model_fields_set
    shown = {
        "keep": rules.keep + "".join(mark for mark in lexicon.letters if mark not in rules.keep),
        "case": "keep" if keeps_case else rules.case,
        "language": _with_script(language, characters),
        "apostrophe": apostrophe.lower() if characters[apostrophe] else "",
        "unspaced": bool(lexicon.unspaced_words) or unspaced.lacks_spaces(sample),
        "unspaced_words": lexicon.unspaced_words,
    }
    return Spelling.model_validate(dict(rules) | shown)
