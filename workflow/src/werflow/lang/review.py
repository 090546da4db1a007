"""What was done to the user's words, for the user to check."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

import regex

from werflow.common.spreadsheet import csv_text
from werflow.corpus.case import fold
from werflow.corpus.languages import UNDETERMINED, alphabet
from werflow.corpus.letters import LETTER
from werflow.corpus.lexicon import is_marker
from werflow.corpus.normalise import MARKUP, TAG, Normaliser
from werflow.corpus.numbers import SIGN
from werflow_runtime.g2p import Guess

# A sentence's punctuation. But before a letter, ! and ? may be a click and a glottal stop.
_PUNCTUATION = r"""(?![‘’]|[!?:]\p{Latin}|[.,]\d)[\p{Term}\p{Ps}\p{Pe}\p{Pi}\p{Pf}"…—–¿¡\s]"""
_AROUND = regex.compile(rf"^(?:{_PUNCTUATION})+|(?:{_PUNCTUATION})+$")
_MARK = regex.compile(rf"(?!{_PUNCTUATION}|{SIGN}|(?<=\d).\d|-\d)[^{LETTER}]")
_UNSAID = regex.compile(rf"(?!〇)\p{{N}}|{SIGN}")


def _tokens(lines: Iterable[str], normaliser: Normaliser) -> Counter[str]:
    return Counter(token for line in lines for token in normaliser.split(line))


def _unsaid(token: str, normaliser: Normaliser) -> list[str]:
    """The numbers and signs that a written word keeps."""
    words = (word for word in normaliser.words(token) if not is_marker(word))
    return [x for x in words if not set(_UNSAID.findall(x)) <= set(normaliser.keep)]


def _dropped_marks(token: str, normaliser: Normaliser) -> set[str]:
    """The marks that a written word loses, other than a sentence's punctuation."""
    written = normaliser.unify(TAG.sub(" ", MARKUP.sub(" ", token)))
    normalised = normaliser.unify(normaliser(token))
    marks = set(_MARK.findall(written)) if any(map(str.isalpha, written)) else set()
    if not alphabet(normaliser.language or UNDETERMINED) and regex.search(r"\p{L}\p{M}*:", written):
        marks.add(":")  # many orthographies mark length with it
    return {mark for mark in marks if written.count(mark) > normalised.count(mark)}


def losses(
    lines: Iterable[str], normaliser: Normaliser
) -> tuple[dict[str, dict[str, int]], dict[str, int]]:
    """The written words that lose each mark, and the numbers and signs that stay, with counts.

    >>> losses(["Goin' at 1.2.3, Mr. Ed?"], Normaliser("en"))
    ({"'": {"Goin'": 1}}, {'1.2.3': 1})
    """
    dropped, unsaid = dict[str, dict[str, int]](), Counter[str]()
    for token, count in _tokens(lines, normaliser).items():
        if not token.isalpha():
            for mark in sorted(_dropped_marks(token, normaliser)):
                dropped.setdefault(mark, {})[token] = count
            unsaid.update(dict.fromkeys(_unsaid(token, normaliser), count))
    return dropped, dict(unsaid)


def _changes(lines: Iterable[str], normaliser: Normaliser) -> Counter[tuple[str, str]]:
    changes, language = Counter[tuple[str, str]](), normaliser.language
    for token, count in _tokens(lines, normaliser).items():
        written, normalised = _AROUND.sub("", token), normaliser(token)
        if fold(written, language) != fold(normalised, language) or _unsaid(token, normaliser):
            changes[written, normalised] += count
        elif not token.isalpha() and _dropped_marks(token, normaliser):
            changes[token, normalised] += count
    return changes


def changes_table(sources: Mapping[str, Iterable[str]], normaliser: Normaliser) -> str:
    """A CSV table of the written words that change by more than case and punctuation around them.

    It also has the numbers and signs that could not be spelled out.

    >>> changes_table({"dev": ["Well, 2 or 2.", "R&D"]}, Normaliser("en")).splitlines()
    ['source,written,normalised,count', 'dev,2,two,2', 'dev,R&D,r and d,1']
    """
    rows = (
        [source, written, normalised, count]
        for source, lines in sources.items()
        for (written, normalised), count in _changes(lines, normaliser).most_common()
    )
    return csv_text([["source", "written", "normalised", "count"], *rows])


def guessed_lexicon(
    guesses: Mapping[str, Sequence[Guess]], counts: Mapping[str, tuple[int, int]]
) -> Iterator[str]:
    """Lines that a lexicon may take as they are. `counts` are in the transcripts and the LM's text.

    >>> list(guessed_lexicon({"zed": [Guess(("Z", "EH", "D"), 0.9)]}, {"zed": (2, 7)}))
    ['zed Z EH D  # confidence 0.90, 2 spoken, 7 written\\n']
    """
    for word in sorted(guesses, key=lambda word: (-counts[word][0], -counts[word][1], word)):
        for phones, confidence in guesses[word]:
            note = "confidence {:.2f}, {} spoken, {} written".format(confidence, *counts[word])
            yield f"{word} {' '.join(phones)}  # {note}\n"
