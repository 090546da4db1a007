"""From a transcript's words to the tokens that are scored."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from werflow.common.errors import WerflowError
from werflow.common.files import nfc
from werflow.common.tables import read_list
from werflow.corpus.case import fold
from werflow.corpus.letters import alike
from werflow.corpus.lexicon import is_marker
from werflow.corpus.normalise import Spelling


class Tokenizer:
    """Turns text into the tokens that are scored.

    It normalises, folds case, maps each word once, drops ignored words, then splits into
    characters.

    A word is dropped if it is ignored either before or after mapping, or is mapped to None.
    Spaces are not characters, as in Kaldi's character scoring. Normalising drops noise tags.

    >>> Tokenizer({"<sil>"}, {"ao": "aa", "q": None})(["<sil>", "q", "ao", "l"])
    ['aa', 'l']
    """

    def __init__(
        self,
        ignore: Collection[str] = (),
        mapping: Mapping[str, str | None] | None = None,
        characters: bool = False,
        fold_case: bool = False,
        spelling: Spelling | None = None,
    ) -> None:
        self._normalise = spelling.normaliser() if spelling else None
        self.characters, self.normalises = characters, spelling is not None
        self._fold_case, self._language = fold_case, spelling.language if spelling else None
        ignored = {self._spell(word) for word in ignore}
        self._targets: dict[str, str | None] = {}
        for source, target in (mapping or {}).items():
            spelt = self._spell(target) if target else None
            self._targets[self._spell(source)] = None if spelt in ignored else spelt
        self._targets |= dict.fromkeys(ignored)

    def __call__(self, words: Sequence[str]) -> list[str]:
        if self._normalise:
            words = [w for w in self._normalise(" ".join(words)).split() if not is_marker(w)]
        mapped = (self._targets.get(word, word) for word in map(self._fold, words))
        kept = [word for word in mapped if word]
        return list("".join(kept)) if self.characters else kept

    def _spell(self, word: str) -> str:
        return self._fold(self._normalise(word) if self._normalise else word)

    def _fold(self, word: str) -> str:
        word = alike(word) if self._normalise else word
        return nfc(fold(word, self._language) if self._fold_case else word)


def read_map(path: str | Path) -> dict[str, str | None]:
    """Read lines of `FROM TO`, or of `FROM FROM TO` as in Kaldi's phones.60-48-39.map.

    A symbol alone on its line is deleted.
    """
    mapping: dict[str, str | None] = {}
    for number, line in read_list(path):
        fields = line.split()
        if len(fields) > 3:
            raise WerflowError(
                f"{path}:{number}: {len(fields)} columns. Write `FROM TO`, `FROM FROM TO`, "
                "or `FROM` alone to delete it."
            )
        sources, target = (fields[:-1], fields[-1]) if len(fields) > 1 else (fields, None)
        for source in sources:
            if mapping.setdefault(source, target) != target:
                raise WerflowError(
                    f"{path}:{number}: '{source}' is mapped to {target or 'nothing'} here and to "
                    f"{mapping[source] or 'nothing'} above. Keep one of the two."
                )
    return mapping
