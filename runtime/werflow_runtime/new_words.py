"""Words that a user adds to a model as it is loaded, and how they are pronounced."""

import unicodedata
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

from werflow_runtime.errors import WerflowError
from werflow_runtime.g2p import G2pModel
from werflow_runtime.phone_set import PhoneSet
from werflow_runtime.sounds import sounds_of

Way = tuple[str, ...]
"""A pronunciation, as the names of phones."""


def read_word_list(path: Path) -> list[str]:
    """The lines of a file in UTF-8, each a word and perhaps its phones."""
    try:
        return path.read_text(encoding="utf-8-sig").splitlines()
    except OSError as error:
        raise WerflowError(f"{path}: cannot be read ({error.strerror}).") from None
    except UnicodeError:
        raise WerflowError(f"{path}: not UTF-8 text. Save it in that encoding.") from None


def _spelt(word: str, alphabet: Iterable[str], letters: str | None = None) -> str:
    """A word's small letters, or some `letters` of it, less the marks that the alphabet lacks."""
    known, spelt = set(alphabet), ""
    for letter in letters or word.lower().replace("’", "'"):
        for part in letter if letter in known else unicodedata.normalize("NFD", letter):
            if part.isalnum() and part not in known:
                raise WerflowError(
                    f"new word {word!r}: the model cannot pronounce {letter!r}. Put the word's "
                    "phones after it."
                )
            spelt += part * (part in known)
    return spelt


def _by_letters(word: str, phones: PhoneSet) -> Way:
    """A word's phones in a model that has no lexicon."""
    sounds = sounds_of(word.lower().replace("’", "'"), phones.sounds)
    known = ([s] if s in phones.numbers else _spelt(word, phones.numbers, s) for s in sounds)
    return tuple(chain.from_iterable(known))


def _guessed(words: Sequence[str], phones: PhoneSet, g2p: Path | None) -> dict[str, list[Way]]:
    """Pronunciations from the words' letters. A word that has none is left out."""
    if phones.letters:
        return {word: [way] for word in words if (way := _by_letters(word, phones))}
    if not (g2p and words):
        return {}
    model = G2pModel.load(g2p)
    spellings = {word: _spelt(word, (letter for letter, _ in model.graphones)) for word in words}
    guesses = model.pronounce(spellings.values())
    return {
        w: [g.phones for g in guesses[spelt]] for w, spelt in spellings.items() if spelt in guesses
    }


def _key(word: str) -> str:
    return word.casefold().replace("’", "'")


def pronounce(
    lines: Iterable[str], vocabulary: Sequence[str], phones: PhoneSet, g2p: Path | None
) -> dict[str, list[Way]]:
    """The pronunciations to add, from lines that are each a word and perhaps its phones.

    A word that the vocabulary has, in any letter case, only gains the phones that are given.
    """
    known, given = {_key(word): word for word in vocabulary}, dict[str, list[Way]]()
    for word, *way in filter(None, (unicodedata.normalize("NFC", line).split() for line in lines)):
        for name in (name for name in way if name not in phones.numbers):
            raise WerflowError(
                f"new word {word!r}: {name!r} is not a phone. Give one word at a time, and after "
                f"it only its phones, from: {' '.join(phones.numbers)}"
            )
        if any(mark in word for mark in ",;"):
            raise WerflowError(f"new word {word!r}: give one word at a time, with no separators.")
        if way or _key(word) not in known:
            ways = given.setdefault(known.get(_key(word), word), [])
            ways += [tuple(way)] if way else []
    guessed = _guessed([word for word in given if not given[word]], phones, g2p)
    for word in (word for word in given if not given[word] and word not in guessed):
        cause = "its letters give no phones" if g2p or phones.letters else "this model has no G2P"
        raise WerflowError(f"new word {word!r}: {cause}. Put the word's phones after it.")
    return given | guessed
