"""The config's table of letters and their sounds."""

import pytest

from werflow.alignment.speller import Speller
from werflow.common.errors import WerflowError
from werflow.config.load import resolve
from werflow.corpus.normalise import Spelling
from werflow.lang.phones import Phones
from werflow.lang.subwords import Splitter, learn
from werflow.pipeline.data.vocabulary import Words
from werflow_runtime.new_words import pronounce
from werflow_runtime.phone_set import PhoneSet

TABLE = {"ch": "tʃ", "ll": "ʎ", "x": "k s", "h": "", "\u0301": "", "v": "b"}
SPELLING = Spelling(language="es", sounds=TABLE)
WAYS = {"Chávez": "tʃ a b e z", "hola": "o l a", "llaña": "ʎ a ñ a", "taxi-x": "t a k s i k s"}
NAMES = sorted({phone for way in WAYS.values() for phone in way.split()})


@pytest.mark.parametrize("word", WAYS)
def test_training_aligning_and_new_words_spell_alike(word):
    way = tuple(WAYS[word].split())
    assert [*SPELLING.spelled([word]).entries[word]] == [way]
    speller = Speller(Phones(names=tuple(NAMES)), normaliser=SPELLING.normaliser())
    assert [listed.phones for listed in speller.listed(word)] == [way]
    numbers = dict.fromkeys(NAMES, (1, 1, 1, 1))
    phones = PhoneSet(numbers=numbers, silence=0, letters=True, ctc=False, sounds=TABLE)
    assert pronounce([word], [], phones, None) == {word: [way]}


def test_subwords_never_part_a_digraph():
    counts = {word.lower(): 1 for word in WAYS}
    splitter = Splitter(learn(counts, 1), SPELLING)
    lexicon = splitter.lexicon(counts).entries
    for word, way in WAYS.items():
        units = splitter([word.lower()])
        assert " ".join(p for unit in units for phones in lexicon[unit] for p in phones) == way


def test_the_table_makes_an_experiment_s_phones(project):
    project.configure(lexicon=None, language="en", sounds={"th": "θ", "c": "k", "q": "k"})
    phones = Words.of(project.plan().corpora["default"]).phones
    assert {"θ", "k"} <= {*phones}
    assert not {"c", "q"} & {*phones}


@pytest.mark.parametrize(
    ("given", "fault"),
    [
        ({"sounds": {"ch": "c"}}, "needs `language`"),
        ({"sounds": {"ch": "c"}, "language": "es", "lexicon": "l.txt"}, "no `lexicon`"),
        ({"sounds": {"Ch": "c"}, "language": "es"}, "small letters"),
        ({"sounds": {False: "n o"}, "language": "es"}, "quote it"),
    ],
)
def test_a_table_that_cannot_work_is_refused(given, fault):
    with pytest.raises(WerflowError, match=fault):
        resolve({"datasets": {"train": "a", "dev": "b"}} | given)
