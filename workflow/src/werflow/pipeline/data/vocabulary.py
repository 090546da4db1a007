"""An experiment's words: how they are pronounced, and how the language model's are spelled."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache, cached_property, partial
from itertools import chain
from pathlib import Path
from typing import TypeVar

from werflow.common.errors import WerflowError
from werflow.config.lm import TextLm
from werflow.corpus.case import case_of
from werflow.corpus.lexicon import RESERVED_WORDS, Lexicon, is_marker
from werflow.corpus.normalise import Normaliser, Spelling
from werflow.engine.digests import digest_lines
from werflow.engine.inputs import Manifest
from werflow.lang import g2p, text_lm
from werflow.lang.held_out import Matches
from werflow.lang.words import RARER_HOMOPHONE, Pronunciation, Transcripts, Vocabulary
from werflow.pipeline.data import overlap
from werflow.pipeline.data.sets import Chunk, Corpus
from werflow.pipeline.data.spelling import code_digest
from werflow_runtime.segments import Segment

Value = TypeVar("Value")

OPEN_ABOVE = 0.05  # the share of dev words that must be OOV for `subwords: auto` to choose them


def first_few(words: Iterable[str]) -> str:
    return ", ".join(map(repr, list(words)[:5]))


def lm_name(lm: str | TextLm | None) -> str:
    return ", ".join(lm.text) if isinstance(lm, TextLm) else lm or "the training text"


def _spoken(utterances: Iterable[Segment]) -> Iterator[str]:
    return chain.from_iterable(u.text.split() for u in utterances if u.text)


class Words:
    """An experiment's words, with their counts and pronunciations."""

    def __init__(self, corpus: Corpus) -> None:
        self.corpus, self.config, self.survey = corpus, corpus.config, corpus.survey
        self.language = corpus.config.language
        self._normaliser = (corpus.spelling or Spelling(language=None)).normaliser()
        self.spelling = self._normaliser.spelling
        # Hundreds of chunks each ask for thousands of the same words.
        self._ways = cache(self._find_ways)
        self._entry = cache(lambda word: repr(self._ways(word)))

    @classmethod
    def of(cls, corpus: Corpus) -> "Words":
        return corpus.survey.once(corpus, lambda: cls(corpus))

    def counts(self, name: str) -> Counter[str]:
        utterances = self.corpus.utterances(name)

        def count() -> Counter[str]:
            text, where = digest_lines(u.text or "" for u in utterances), self.corpus.location(name)
            learn = partial(Counter[str], _spoken(utterances))
            return Counter(self.survey.facts.derived(f"words of {where}", text, "counts", learn))

        return self.survey.once(("words", self.corpus.text_key(name)), count)

    @cached_property
    def _training(self) -> Counter[str]:
        return sum(map(self.counts, self.config.use.train), Counter[str]())

    @cached_property
    def _given_lexicon(self) -> Lexicon | None:
        path = self.config.lexicon
        return self.survey.lexicon(path, self.language) if path else None

    def _lexicon(self, words: Iterable[str]) -> Lexicon:
        return self._given_lexicon or self.spelling.spelled(words)

    @cached_property
    def _readers(self) -> str:
        """A digest of the lexicon, and of the code that reads it."""
        settings = f"{self.config.g2p} {self.spelling!r}"
        code = [g2p.__file__, __file__]
        digests = (self.survey.file(path).digest for path in [self.config.lexicon, *code] if path)
        return digest_lines([*digests, code_digest(self.survey), settings])

    def _of_lexicon(self, item: str, learn: Callable[[Lexicon], Value]) -> Value:
        """A fact of the given lexicon, which is then not read again until it changes."""
        name = f"lexicon {self.config.lexicon}"
        return self.survey.facts.derived(
            name, self._readers, item, lambda: learn(self._lexicon([]))
        )

    @cached_property
    def uses_g2p(self) -> bool:
        """Whether G2P pronounces the words that the lexicon lacks.

        With no `language`, a small lexicon is taken for a closed vocabulary, such as commands.
        """
        if not (self.config.g2p and self.config.lexicon):
            return False
        if self.language:
            return True
        size = self._of_lexicon("size", lambda lexicon: len(lexicon.entries))
        return size >= g2p.LARGE_LEXICON

    @cached_property
    def phones(self) -> list[str]:
        if not self.config.lexicon:
            return self._lexicon(self._training).phones
        return self._of_lexicon("phones", lambda lexicon: lexicon.phones)

    @cached_property
    def _known_phones(self) -> set[str]:
        return set(self.phones)

    def _remembered(self, name: str, lines: Iterable[str], learn: Callable[[], Value]) -> Value:
        """What follows from `lines` and the lexicon. A large one takes seconds to go through."""
        source = digest_lines(chain([self._readers, *self.phones], lines))
        return self.survey.facts.derived(
            f"{name} by {self.config.lexicon}", source, "learnt", learn
        )

    def _unlisted(self, name: str, words: Collection[str]) -> dict[str, bool]:
        """The words that the lexicon lacks, and whether G2P can pronounce each."""

        def learn() -> dict[str, bool]:
            lacking = [word for word in words if not self._ways(word)]
            known = set(g2p.alphabet(self._lexicon([])) if self.uses_g2p and lacking else "")
            return {word: bool(g2p.readable(word, known, self.language)) for word in lacking}

        return self._remembered(name, words, learn)

    def oov(self, name: str, words: Collection[str]) -> set[str]:
        """The words that have no pronunciation, and will get none."""
        return {word for word, guessed in self._unlisted(name, words).items() if not guessed}

    def _guessed(self, name: str, words: Collection[str]) -> list[str]:
        unlisted = self._unlisted(name, words) if self.uses_g2p else {}
        return sorted(word for word, guessed in unlisted.items() if guessed)

    def guessed_in_set(self, name: str) -> list[str]:
        return self._guessed(f"oov in {self.corpus.location(name)}", self.counts(name))

    @cached_property
    def guessed_in_lm(self) -> list[str]:
        return self._guessed(
            f"oov of {lm_name(self.config.lm)}", sorted({*self.spellings.values()})
        )

    def check_guesses(self, place: str, counts: Counter[str], guessed: Iterable[str]) -> None:
        guesses = Counter({word: counts[word] for word in guessed})
        if guesses.total() > counts.total() / 2:
            self.survey.problems.warn(
                f"{place}: the lexicon lacks {guesses.total()} of {counts.total()} words, such as "
                f"{first_few(dict(guesses.most_common()))}, so G2P guesses them. "
                "Is it for this language?"
            )

    def _find_ways(self, word: str) -> list[Pronunciation]:
        if self.language and not self._given_lexicon:
            word = self._normaliser.retyped(word)  # an ARPA file's words are not normalised
        ways = self._lexicon([word]).lookup(word).items()
        return [
            Pronunciation(*way) for way in sorted(ways) if self._known_phones.issuperset(way[0])
        ]

    def pronunciations(self, words: Iterable[str]) -> dict[str, list[Pronunciation]]:
        """The pronunciations of each of `words` that has any."""
        return {word: ways for word in sorted(set(words)) if (ways := self._ways(word))}

    def transcripts(self, chunk: Chunk) -> Manifest[Transcripts]:
        """A chunk's text, with only the pronunciations that it needs, so that others may change."""

        def produce() -> Transcripts:
            text = {utterance.id: utterance.text or "" for utterance in chunk.utterances}
            return Transcripts(text=text, lexicon=self.pronunciations(_spoken(chunk.utterances)))

        def parts() -> dict[str, str]:
            ways = {u.id: [u.text or "", *map(self._entry, _spoken([u]))] for u in chunk.utterances}
            return {key: digest_lines(lines)[:8] for key, lines in ways.items()}

        def gather() -> Manifest[Transcripts]:
            lines = [f"{utterance.id} {utterance.text or ''}" for utterance in chunk.utterances]

            def digest() -> str:
                entries = map(self._entry, dict.fromkeys(_spoken(chunk.utterances)))
                return digest_lines(chain(lines, entries))

            known = self._remembered(f"text {chunk.layout} {chunk.number}", lines, digest)
            return Manifest(
                known,
                produce,
                f"transcripts or pronunciations of {chunk.set}",
                parts,
                kind="transcripts",
            )

        return self.corpus.shared(chunk, ("text", self._readers, *self.phones), gather)

    @cached_property
    def _in_training_case(self) -> Spelling:
        spoken = "".join(word for word in self._training if not is_marker(word))
        return Spelling(language=self.language, case=case_of(spoken))

    @cached_property
    def lm_spelling(self) -> Spelling:
        """How an LM's text is normalised. With no language, it only takes the transcripts' case."""
        return self.corpus.spelling or self._in_training_case

    def _text_reader(self) -> tuple[Normaliser, str]:
        """What normalises an LM's text, and a digest of its settings and code."""
        code = [self.survey.facts.digest(text_lm.__file__), code_digest(self.survey)]
        return self.lm_spelling.normaliser(), digest_lines([repr(self.lm_spelling), *code])

    def held_out_in(self, location: str) -> Matches:
        """The dev and test sentences in an LM's text, whose lines the LM leaves out."""
        file, (normalise, reader) = self.survey.file(location), self._text_reader()
        read = partial(text_lm.read_sentences, file.path, normalise)
        return overlap.search(self.corpus, location, file.digest + reader, read)

    def _text_counts(self, location: str) -> Counter[str]:
        path, (normalise, reader) = self.survey.file(location).location, self._text_reader()
        left_out = self.held_out_in(location).lines
        learn = partial(text_lm.count_words, Path(path), normalise, left_out)
        return Counter(self.survey.facts.get(path, digest_lines([reader, str(left_out)]), learn))

    def _choose_words(self, lm: TextLm) -> list[str]:
        counts = sum(map(self._text_counts, lm.text), Counter[str]())
        seen, name = sorted({*counts, *self._training}), lm_name(lm)
        oov = set() if self.config.from_kaldi else self.oov(f"oov in {name}", seen)
        self.check_guesses(name, counts, self._guessed(f"oov in {name}", seen))
        # Numbers and signs that normalising could not say are no sign of another spelling.
        worded = {word for word in oov if not self.language or any(map(str.isalpha, word))}
        lost = Counter({word: n for word, n in counts.items() if word in worded})
        if lost.total() > counts.total() / 10:
            message = (
                f"{name}: {lost.total()} of {counts.total()} words have no pronunciation, such as "
                f"{first_few(dict(lost.most_common()))}. "
                "Spell the text as the transcripts are spelled."
            )
            if lost.total() > counts.total() / 2:
                raise WerflowError(message)
            self.survey.problems.warn(message)
        usable = {word: n for word, n in counts.items() if word not in oov}
        return text_lm.choose_vocabulary(usable, self._training.keys() - oov, lm.vocabulary)

    def of_lm(self, lm: str | TextLm) -> list[str]:
        """An ARPA file's words, or those that an LM of some text is to have."""
        if isinstance(lm, str):
            return self.survey.lm_vocabulary(lm)
        return self.survey.once((self, *lm.text, lm.vocabulary), partial(self._choose_words, lm))

    def _respell(self, words: Sequence[str]) -> dict[str, str]:
        """The language model's words in the letter case of the transcripts."""
        recased = self._in_training_case.normaliser().recased
        folded = {word: recased(word) for word in words}
        return (
            folded if len(set(folded.values())) == len(folded) else {word: word for word in words}
        )

    @cached_property
    def spellings(self) -> dict[str, str]:
        words = self.of_lm(self.config.lm) if self.config.lm else self._training
        return self._respell([word for word in words if word.lower() not in RESERVED_WORDS])

    @cached_property
    def decodable(self) -> dict[str, None]:
        """The words that can be recognised, sorted."""
        words = sorted(set(self.spellings.values()))
        oov = self.oov(f"oov of {lm_name(self.config.lm)}", words)
        return {word: None for word in words if word not in oov}

    @cached_property
    def written(self) -> Counter[str]:
        """The words of the text that the graph's LM is estimated from."""
        files = self.config.lm.text if isinstance(self.config.lm, TextLm) else []
        return sum(map(self._text_counts, files), Counter[str]())

    @cached_property
    def lm_counts(self) -> Counter[str]:
        return self.written + self._training

    def outside(self, name: str) -> Counter[str]:
        words = self.counts(name).items()
        return Counter({w: n for w, n in words if w not in self.decodable and not is_marker(w)})

    @cached_property
    def open(self) -> bool:
        """Whether the search is over subword units."""
        wanted, dev = self.config.subwords, self.config.use.dev
        if wanted != "auto" or self.config.needs_whole_words:
            return wanted not in (False, "auto")
        outside = sum(self.outside(name).total() for name in dev)
        return outside > OPEN_ABOVE * sum(self.counts(name).total() for name in dev)

    def _break_homophone_ties(self) -> dict[str, list[Pronunciation]]:
        """The lexicon, in which the homophone that training says most often wins a tie."""
        lexicon, most = self.pronunciations(self.decodable), Counter[tuple[str, ...]]()
        for word, ways in lexicon.items():
            for way in ways:
                most[way.phones] = max(most[way.phones], self._training[word])
        return {
            word: [
                way._replace(probability=way.probability * RARER_HOMOPHONE)
                if self._training[word] < most[way.phones]
                else way
                for way in ways
            ]
            for word, ways in lexicon.items()
        }

    @cached_property
    def vocabulary(self) -> Manifest[Vocabulary]:
        """What the graph can say: `spellings` of the LM's words, and their `lexicon`."""

        def produce() -> Vocabulary:
            spellings = {word: to for word, to in self.spellings.items() if to in self.decodable}
            return Vocabulary(spellings=spellings, lexicon=self._break_homophone_ties())

        lines = (f"{word} {to} {self._training[to]}" for word, to in self.spellings.items())
        name = f"vocabulary of {lm_name(self.config.lm)}"
        digest = self._remembered(name, lines, lambda: digest_lines([produce().model_dump_json()]))
        return Manifest(
            digest,
            produce,
            "words of the lexicon",
            lambda: {w: self._entry(w) for w in self.decodable},
            kind="vocabulary",
        )
