"""An experiment's words: how they are pronounced, and how the language model's are spelled."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from werflow.corpus.lexicon import RESERVED_WORDS, Lexicon, is_marker, spelled
from werflow.errors import WerflowError
from werflow.plan.jobs import Given
from werflow.plan.sets import Chunk, Sets

RARER_HOMOPHONE = 0.98  # enough to outlast the rounding in graph building


def _some(words: Iterable[str]) -> str:
    return ", ".join(map(repr, list(words)[:5]))


class Words:
    def __init__(self, sets: Sets) -> None:
        self.sets, self.config, self.survey = sets, sets.config, sets.survey

    def _counts(self, name: str) -> Counter[str]:
        utterances = self.sets.utterances(name)
        return self.survey.once(
            ("words", id(utterances)),
            lambda: Counter(word for u in utterances for word in (u.text or "").split()),
        )

    @cached_property
    def _training(self) -> Counter[str]:
        return sum(map(self._counts, self.config.use.train), Counter[str]())

    def _lexicon(self, words: Iterable[str]) -> Lexicon:
        return self.survey.lexicon(self.config.lexicon) if self.config.lexicon else spelled(words)

    @cached_property
    def phones(self) -> list[str]:
        return self._lexicon(self._training).phones

    def pronunciations(self, words: Iterable[str]) -> dict[str, list[Any]]:
        """Phones and probability of each way to say those of `words` that can be said."""
        wanted, known = sorted(set(words)), set(self.phones)
        lexicon = self._lexicon(wanted)
        ways = {
            word: [
                [list(way), p]
                for way, p in sorted(lexicon.lookup(word).items())
                if known >= set(way)
            ]
            for word in wanted
        }
        return {word: found for word, found in ways.items() if found}

    def transcripts(self, chunk: Chunk) -> Given:
        """A chunk's text with just the pronunciations that it needs, so others may change."""

        def gather() -> Given:
            text = {utterance.id: utterance.text or "" for utterance in chunk.utterances}
            words = (word for line in text.values() for word in line.split())
            return Given.of({"text": text, "lexicon": self.pronunciations(words)})

        return self.sets.shared(chunk, ("text", self.config.lexicon, *self.phones), gather)

    def _respell(self, words: Sequence[str]) -> dict[str, str]:
        """The language model's words in the letter case of the transcripts."""
        spoken = "".join(word for word in self._training if not is_marker(word))
        fold = str.upper if spoken.isupper() else str.lower if spoken.islower() else str
        folded = {word: word if is_marker(word) else fold(word) for word in words}
        return (
            folded if len(set(folded.values())) == len(folded) else {word: word for word in words}
        )

    @cached_property
    def spellings(self) -> dict[str, str]:
        words = self.survey.lm_vocabulary(self.config.lm) if self.config.lm else self._training
        return self._respell([word for word in words if word.lower() not in RESERVED_WORDS])

    @cached_property
    def decodable(self) -> dict[str, list[Any]]:
        return self.pronunciations(self.spellings.values())

    def _untied(self) -> dict[str, list[Any]]:
        """Between homophones that the LM ranks alike, rounding would choose. Training text does."""
        most: Counter[tuple[str, ...]] = Counter()
        for word, ways in self.decodable.items():
            for way, _ in ways:
                most[tuple(way)] = max(most[tuple(way)], self._training[word])
        return {
            word: [
                [way, p * RARER_HOMOPHONE if self._training[word] < most[tuple(way)] else p]
                for way, p in ways
            ]
            for word, ways in self.decodable.items()
        }

    @cached_property
    def vocabulary(self) -> Given:
        """What the graph can say: `spellings` of the LM's words, and their `lexicon`."""
        spellings = {word: to for word, to in self.spellings.items() if to in self.decodable}
        return Given.of({"spellings": spellings, "lexicon": self._untied()})

    def check_transcripts(self, name: str) -> None:
        counts, place = self._counts(name), f"{self.sets.location(name)}"
        if reserved := sorted(RESERVED_WORDS & counts.keys()):
            raise WerflowError(f"{place}: the text holds {_some(reserved)}. Take that out.")
        sayable = self.pronunciations(counts)
        unknown = Counter(
            {w: n for w, n in counts.items() if w not in sayable and not is_marker(w)}
        )
        if not sayable or unknown.total() > counts.total() / 2:
            raise WerflowError(
                f"{place}: {unknown.total()} of {counts.total()} words have no pronunciation, such "
                f"as {_some(unknown)}. Is the lexicon for this language, and the text normalised?"
            )
        if unknown:
            self.survey.problems.warn(
                f"{place}: {len(unknown)} words ({unknown.total()} of {counts.total()} spoken) "
                "have no pronunciation and are trained as unknown: "
                f"{_some(dict(unknown.most_common()))}."
            )

    def check_vocabulary(self) -> None:
        source = self.config.lm or "the training text"
        silent = [
            w for w in self.spellings.values() if w not in self.decodable and not is_marker(w)
        ]
        if not self.decodable:
            raise WerflowError(f"{source}: none of its words has a pronunciation.")
        if silent and self.config.lm:
            self.survey.problems.warn(
                f"{source}: {len(silent)} words have no pronunciation and cannot be recognised: "
                f"{_some(silent)}."
            )

    def check_coverage(self, name: str) -> None:
        counts = self._counts(name)
        outside = Counter({w: n for w, n in counts.items() if w not in self.decodable})
        if outside.total() > counts.total() / 5:
            self.survey.problems.warn(
                f"{self.sets.location(name)}: {outside.total()} of {counts.total()} words cannot "
                f"be recognised, as the lexicon or language model lacks them: {_some(outside)}."
            )
