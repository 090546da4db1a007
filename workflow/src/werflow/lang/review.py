"""What was done to the user's words, for the user to check."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from werflow.common.spreadsheet import csv_text
from werflow.corpus.case import fold
from werflow.corpus.normalise import Normaliser
from werflow.lang.words import Guess

PUNCTUATION = ' .,;:!?…¡¿"“”„«»()—–。，、？！।،؟'


def _changes(lines: Iterable[str], normaliser: Normaliser) -> Counter[tuple[str, str]]:
    written = Counter(token for line in lines for token in normaliser.split(line))
    changes = Counter[tuple[str, str]]()
    for token, count in written.items():
        bare, said = token.strip(PUNCTUATION), normaliser(token)
        if fold(bare, normaliser.language) != fold(said, normaliser.language):
            changes[bare, said] += count
    return changes


def changes_table(sources: Mapping[str, Iterable[str]], normaliser: Normaliser) -> str:
    """Each source's written words that change by more than case and the punctuation around them.

    >>> changes_table({"dev": ["Well, 2 or 2.", "R&D"]}, Normaliser("en")).splitlines()
    ['source,written,normalised,count', 'dev,2,two,2', 'dev,R&D,r and d,1']
    """
    rows = (
        [source, written, said, count]
        for source, lines in sources.items()
        for (written, said), count in _changes(lines, normaliser).most_common()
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
