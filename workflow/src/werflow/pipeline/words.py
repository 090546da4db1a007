"""The jobs that add to the lexicon, and the lists in which the user reviews their work."""

from collections.abc import Sequence

from werflow.config.lm import TextLm
from werflow.corpus.normalise import Spelling
from werflow.engine.digests import digest_lines
from werflow.engine.inputs import File, Manifest
from werflow.lang.subwords import default_size
from werflow.lang.words import Vocabulary
from werflow.pipeline.data.sets import Corpus
from werflow.pipeline.data.vocabulary import Words
from werflow.steps.words import (
    GraphWords,
    LearnSubwords,
    ListChanges,
    ListPronunciations,
    Pronounce,
    TrainG2p,
    Units,
)


def g2p_model(corpus: Corpus) -> File | None:
    """The G2P model learnt from the lexicon, if the config asks for one."""
    config = corpus.config
    if not (config.lexicon and Words.of(corpus).uses_g2p):
        return None
    return TrainG2p(lexicon=corpus.survey.file(config.lexicon), language=config.language).out.model


def _guessed(corpus: Corpus, words: Sequence[str]) -> File | None:
    if not (words and (model := g2p_model(corpus))):
        return None
    return Pronounce(model=model, words=Manifest.of(words, "words for G2P")).out.lexicon


def guessed_in_set(corpus: Corpus, name: str) -> File | None:
    """The G2P pronunciations of a set's OOV words.

    Each set has its own job, so a new word in another set or in the LM trains nothing.
    """
    key = ("guessed", corpus, name)
    return corpus.survey.once(key, lambda: _guessed(corpus, Words.of(corpus).guessed_in_set(name)))


def subword_units(corpus: Corpus) -> Units | None:
    """The subword units of an open vocabulary, or None for a closed one."""
    words, wanted = Words.of(corpus), corpus.config.subwords

    def learn() -> Units:
        counts = {word: n for word, n in sorted(words.lm_counts.items()) if word in words.decodable}
        size = wanted if type(wanted) is int else default_size(sum(counts.values()))
        listed = Manifest.of(counts, "words")
        out = LearnSubwords(counts=listed, units=size, spelling=words.spelling).out
        return Units(model=out.model, lexicon=out.lexicon, spelling=words.spelling)

    return corpus.survey.once(("units", corpus), learn) if words.open else None


def graph_words(corpus: Corpus) -> tuple[GraphWords, str]:
    """The graph's words with their pronunciations, and a digest of what decides their ids."""
    if units := subword_units(corpus):
        nothing = Manifest.of(Vocabulary(spellings={}, lexicon={}))
        return GraphWords(given=nothing, added=units.lexicon), units.lexicon.digest
    words = Words.of(corpus)
    added = _guessed(corpus, words.guessed_in_lm)
    return GraphWords(given=words.vocabulary, added=added), digest_lines(words.decodable)


def _pronunciations(name: str, corpus: Corpus) -> ListPronunciations:
    words, sets = Words.of(corpus), corpus.config.used_sets
    lists = [*map(words.guessed_in_set, sets), words.guessed_in_lm]
    spoken = [words.counts(set_name) for set_name in sets]
    counts = {
        word: (sum(in_set[word] for in_set in spoken), words.written[word])
        for some in lists
        for word in some
    }
    guessed = [file for some in lists if (file := _guessed(corpus, some))]
    return ListPronunciations(at={"system": name}, guessed=guessed, counts=Manifest.of(counts))


def _changes(name: str, corpus: Corpus, spelling: Spelling) -> ListChanges:
    config = corpus.config
    lms = config.lm, config.rescore and config.rescore.lm
    return ListChanges(
        at={"system": name},
        transcripts={
            set_name: Manifest.of([u.written for u in corpus.utterances(set_name) if u.written])
            for set_name in config.used_sets
        },
        text=[corpus.survey.file(p) for lm in lms if isinstance(lm, TextLm) for p in lm.text],
        spelling=spelling,
    )


def reviews(name: str, corpus: Corpus) -> list[ListChanges | ListPronunciations]:
    """The tables of what normalising changed, and of what G2P pronounced."""
    changes = [_changes(name, corpus, corpus.spelling)] if corpus.spelling else []
    guesses = [_pronunciations(name, corpus)] if g2p_model(corpus) else []
    return [*changes, *guesses]
