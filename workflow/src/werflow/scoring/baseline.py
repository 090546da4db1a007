"""Another recogniser's text, written as the references are."""

import unicodedata
from collections.abc import Mapping, Sequence

from werflow.corpus.case import lower, upper
from werflow.corpus.text import Reference


def as_references(texts: Mapping[str, str], references: Sequence[Reference]) -> dict[str, str]:
    """In their case if they have just one, and without punctuation that they never use.

    >>> as_references({"a": "Well, it’s well-known."}, [Reference("a", "", "IT'S")])
    {'a': "WELL IT'S WELL KNOWN"}
    """
    known = " ".join(text for _, _, text in references if text)
    letters = set(known)
    case = upper if known.isupper() else lower if known.islower() else None

    def spelt(character: str) -> str:
        character = "'" if character == "’" and "’" not in letters else character
        foreign = unicodedata.category(character)[0] == "P" and character not in letters
        return ("" if character in "'’" else " ") if foreign else character

    plain = {key: " ".join("".join(map(spelt, text)).split()) for key, text in texts.items()}
    return {key: case(text, None) for key, text in plain.items()} if case and known else plain
