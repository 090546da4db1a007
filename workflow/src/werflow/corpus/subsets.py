"""The split that a corpus comes with: the usual names of its parts, in files, folders or cells."""

import os
import re
from collections.abc import Iterable

from werflow.config.data import Part
from werflow.corpus.audio import Address, is_command
from werflow.corpus.columns import name_words
from werflow_runtime.segments import Segment

NAMES: dict[Part, tuple[str, ...]] = {
    "train": ("train", "training", "trn", "tr"),
    "dev": ("dev", "devel", "develop", "development", "valid", "validation", "validate", "val"),
    "test": ("test", "testing", "tst"),
}
EVAL = ("eval", "evaluation")  # test, unless the corpus has a test set too
_USUAL = {name: part for part, names in NAMES.items() for name in names}


def usual_name(name: str) -> str | None:
    """The word in a name that says which part it is. As in Kaldi's `train_dev`, the last counts.

    >>> [usual_name(name) for name in ("Train-clean-100", "eval92", "TestSet", "trains")]
    ['train', 'eval', 'test', None]
    """
    words = (re.sub(r"(set|data)?[0-9]*$", "", word) for word in name_words(name)[::-1])
    return next((word for word in words if word in _USUAL or word in EVAL), None)


def by_part(names: Iterable[str]) -> dict[Part, list[str]]:
    """Those of `names` that are a part's, in their order."""
    usual = {name: word for name in names if (word := usual_name(name))}
    named = {_USUAL.get(word) for word in usual.values()}
    evaluation: Part = "dev" if "test" in named and "dev" not in named else "test"
    parts: dict[Part, list[str]] = {}
    for name, word in usual.items():
        parts.setdefault(_USUAL.get(word, evaluation), []).append(name)
    return parts


def subsets(utterances: Iterable[Segment], location: str) -> list[str]:
    """For each utterance, its corpus's name for its part, in small letters, or "".

    That is its cell in a `split` column, or else a folder on the way to its audio.
    """
    utterances, path = list(utterances), os.path.abspath(os.path.expanduser(location))
    if any(map(usual_name, {utterance.subset for utterance in utterances})):
        return [utterance.subset.casefold() for utterance in utterances]
    sources = (Address.parse(utterance.audio or "").source for utterance in utterances)
    folders = ["" if is_command(source) else os.path.dirname(source) for source in sources]
    names = {}
    for folder in set(folders):
        # Only the way from the dataset counts: the whole corpus may lie in ~/test.
        way = os.path.relpath(folder or path, path).split(os.sep)
        names[folder] = next(filter(usual_name, way), "").casefold()
    return [names[folder] for folder in folders]
