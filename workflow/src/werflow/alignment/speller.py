"""From a transcript as its writer spelled it to words that have pronunciations."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from werflow.corpus import unspaced
from werflow.corpus.languages import UNDETERMINED
from werflow.corpus.letters import bare
from werflow.corpus.lexicon import Lexicon, is_marker
from werflow.corpus.normalise import Normaliser, Spelling, Token
from werflow.corpus.text import split_words
from werflow.lang.g2p import G2p
from werflow.lang.phones import Phones
from werflow.lang.words import Pronunciation


@dataclass(frozen=True)
class Speller:
    """Finds a transcript's words, and their pronunciations in a model's phones."""

    phones: Phones
    lexicon: Lexicon | None = None
    """Without one, letters are the phones."""
    normaliser: Normaliser | None = None
    """None for a model that was trained with no `language`."""
    g2p: G2p | None = None

    @cached_property
    def _normaliser(self) -> Normaliser:
        """With no language, words lose only punctuation. A symbol may be one of their letters."""
        general = Spelling(language=UNDETERMINED, case="keep", keep="=+@|~^")
        return self.normaliser or general.normaliser()

    @cached_property
    def _splitter(self) -> unspaced.Splitter:
        return unspaced.splitter(self.lexicon.entries if self.lexicon else ())

    @cached_property
    def _letters(self) -> dict[str, str]:
        """The phone for each letter, which the training text may have typed in another way."""
        names = self.phones.names
        return {self._normaliser.unify(name): name for name in names} | {x: x for x in names}

    def _spelled(self, word: str) -> Iterable[tuple[tuple[str, ...], float]]:
        """A word's letters as phones. A mark that the model has no phone for is silent."""
        spelling = self.normaliser.spelling if self.normaliser else Spelling(language=None)
        for letters in spelling.spelled([word]).lookup(word):
            if phones := [self._letters.get(c, c) for c in letters if self._is_sounded(c)]:
                yield tuple(phones), 1.0

    def _is_sounded(self, letter: str) -> bool:
        kind = unicodedata.category(letter[0])
        return letter in self._letters or (kind[0] in "LMN" and kind != "Lm")

    def listed(self, word: str) -> list[Pronunciation]:
        """The ways to say a word that need no guessing."""
        ways = self.lexicon.lookup(word).items() if self.lexicon else self._spelled(word)
        return [Pronunciation(*way) for way in sorted(ways) if {*way[0]} <= {*self.phones.names}]

    def _words(self, token: str) -> tuple[str, ...]:
        """With no language to go by, a token is normalised only if that is needed to find it."""
        if self.normaliser:
            return self.normaliser.words(token)
        forms = token, bare(token.replace("’", "'"))
        known = (form for form in forms if is_marker(form) or self.listed(form))
        return tuple(next(known, "").split()) or self._normaliser.words(token)

    def _unspaced_parts(self, token: str) -> list[str]:
        is_whole = is_marker(token) or (self.lexicon and self.listed(bare(token)))
        return [token] if is_whole else unspaced.split_token(token, self._splitter)

    def tokens(self, text: str) -> list[Token]:
        """Each written word, with the words that are said for it."""
        written = self.normaliser.split(text) if self.normaliser else split_words(text)
        is_split = self._normaliser.spelling.unspaced or not unspaced.RUN.search(text)
        if not is_split and (self.lexicon or unspaced.lacks_spaces([text])):
            written = [part for token in written for part in self._unspaced_parts(token)]
        return [Token(token, self._words(token)) for token in written]

    def pronounce(self, words: Iterable[str]) -> dict[str, list[Pronunciation]]:
        """The words' pronunciations. One that can be neither looked up nor guessed is left out."""
        lexicon = {word: self.listed(word) for word in sorted(set(words))}
        unknown = [word for word, ways in lexicon.items() if not ways]
        for word, guesses in (self.g2p.guess(unknown) if self.g2p and unknown else {}).items():
            lexicon[word] = [Pronunciation(guess.phones) for guess in guesses]
        return {word: ways for word, ways in lexicon.items() if ways}
