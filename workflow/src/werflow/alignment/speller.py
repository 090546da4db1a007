"""From a transcript as its writer spelled it to words that have pronunciations."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from werflow.corpus.lexicon import Lexicon, is_marker, spelled
from werflow.corpus.normalise import Normaliser, Token
from werflow.corpus.text import split_words
from werflow.lang.g2p import G2p
from werflow.lang.phones import Phones
from werflow.lang.words import Pronunciation

_AROUND = "\"'.,;:!?¡¿()*_«»‹›“”„‘’…–—-"
_BETWEEN = re.compile("[-–—/…]+")


@dataclass(frozen=True)
class Speller:
    phones: Phones
    lexicon: Lexicon | None = None
    """Without one, letters are the phones."""
    normaliser: Normaliser | None = None
    g2p: G2p | None = None

    def listed(self, word: str) -> list[Pronunciation]:
        """The ways to say a word that need no guessing."""
        language = self.normaliser.language if self.normaliser else None
        ways = (self.lexicon or spelled([word], language)).lookup(word).items()
        return [Pronunciation(*way) for way in sorted(ways) if {*way[0]} <= {*self.phones.names}]

    def _words(self, token: str) -> tuple[str, ...]:
        """With no language to go by, a token only loses the punctuation that hides its words."""
        if is_marker(token) or self.listed(token):
            return (token,)
        if self.listed(bare := token.replace("’", "'").strip(_AROUND)):
            return (bare,)
        parts = (part.strip(_AROUND) for part in _BETWEEN.split(bare))
        return tuple(part for part in parts if any(map(str.isalnum, part)))

    def tokens(self, text: str) -> list[Token]:
        if self.normaliser:
            return self.normaliser.tokens(text)
        return [Token(token, self._words(token)) for token in split_words(text)]

    def pronounce(self, words: Iterable[str]) -> dict[str, list[Pronunciation]]:
        """A word that can be neither looked up nor guessed is left out."""
        found = {word: self.listed(word) for word in sorted(set(words))}
        unknown = [word for word, ways in found.items() if not ways]
        for word, guesses in (self.g2p.guess(unknown) if self.g2p and unknown else {}).items():
            found[word] = [Pronunciation(guess.phones) for guess in guesses]
        return {word: ways for word, ways in found.items() if ways}
