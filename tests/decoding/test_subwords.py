from dataclasses import astuple

import pytest

from werflow.config.recognition import Decode
from werflow.corpus.normalise import Spelling
from werflow.decoding.search import decode_features
from werflow.decoding.timing import WordAligner, timed_words
from werflow.hmm.graph import compose_graph
from werflow.kaldi.vectors import read_symbols
from werflow.lang.grammar import GrammarFiles, build_grammar
from werflow.lang.ngram import write_arpa
from werflow.lang.subwords import Splitter, learn
from werflow.lang.words import Pronunciation, Vocabulary, joined
from werflow_runtime.segments import JOIN

COUNTS = {"walk": 9, "walked": 5, "talked": 4, "it's": 7, "well-known": 2, "हिंदी": 3}


@pytest.mark.parametrize("size", [1, 30, 1000])
def test_units_join_into_their_words_and_each_has_a_sound(size):
    splitter = Splitter(learn(COUNTS, size), Spelling(language=None))
    lexicon, words = splitter.lexicon(COUNTS).entries, [*COUNTS, "[noise]", "talks'", "'tis", "ß"]
    assert joined(splitter(words)) == words
    for word in COUNTS:
        letters = [letter for unit in splitter([word]) for way in lexicon[unit] for letter in way]
        assert "".join(letters) == word.replace("'", "").replace("-", "")
    assert {"d", f"{JOIN}w"} <= lexicon.keys()


def test_the_same_words_give_the_same_model():
    assert learn(COUNTS, 30) == learn(COUNTS, 30)


def heard(kaldi, mono, lexicon, sentences):
    folder = kaldi.folder()
    made = GrammarFiles(*(folder / name for name in GrammarFiles._fields))
    write_arpa(sentences, 3, folder / "arpa")
    vocabulary = Vocabulary(spellings={word: word for word in lexicon}, lexicon=lexicon)
    build_grammar(kaldi, mono.phones, vocabulary, folder / "arpa", None, made)
    compose_graph(kaldi, made.grammar, mono.phones, mono.tree, mono.model, folder / "graph")
    search = Decode(beam=11, lattice_beam=1)
    decode_features(kaldi, search, mono.model, folder / "graph", mono.features, folder / "lat")
    aligner = WordAligner("lexicon", made.lexicon, mono.model, 0.01)
    found = timed_words(kaldi, folder / "lat", (10, 0), False, aligner, read_symbols(made.words))
    return {(key, *astuple(word)[:3]) for key, words in found.items() for word in words}


def test_a_word_cut_in_two_is_heard_at_the_times_of_the_whole_word(kaldi, mono):
    whole = {word: ways[:1] for word, ways in mono.transcripts.lexicon.items()}
    sentences = [line.split() for line in mono.transcripts.text.values()]
    (way,) = whole["conference"]
    parts = {"con": way.phones[:3], f"{JOIN}ference": way.phones[3:]}
    cut = {word: ways for word, ways in whole.items() if word != "conference"}
    cut |= {unit: [Pronunciation(phones)] for unit, phones in parts.items()}
    units = [" ".join(each).replace("conference", " ".join(parts)).split() for each in sentences]
    before, after = (
        {(key, round(a, 2), round(b, 2)) for key, word, a, b in found if word == "conference"}
        for found in (heard(kaldi, mono, whole, sentences), heard(kaldi, mono, cut, units))
    )
    assert len(before) > 15
    assert len(before & after) >= 0.9 * len(before)
