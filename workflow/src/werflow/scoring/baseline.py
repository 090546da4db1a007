"""Another recogniser's text, written as the references are."""

from collections.abc import Mapping, Sequence

from werflow.corpus.case import case_of
from werflow.corpus.languages import UNDETERMINED
from werflow.corpus.normalise import Spelling
from werflow.corpus.text import Reference


def as_references(texts: Mapping[str, str], references: Sequence[Reference]) -> dict[str, str]:
    """The texts in the references' case if they have just one, and with only their punctuation.

    >>> as_references({"a": "Well, it’s well-known."}, [Reference("a", "", "IT'S")])
    {'a': "WELL IT'S WELL KNOWN"}
    """
    known = "".join(text for _, _, text in references if text)
    apostrophe = max("'’", key=known.count)
    normalise = Spelling(
        language=UNDETERMINED,
        case=case_of(known),
        keep="".join(c for c in set(known) if not (c.isalnum() or c.isspace())),
        letters={} if apostrophe in known else {"'": ""},
        apostrophe=apostrophe,
    ).normaliser()
    return {key: normalise(text) for key, text in texts.items()}
