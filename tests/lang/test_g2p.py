import random
import re

import pytest

from werflow.common.errors import WerflowError
from werflow.corpus.lexicon import Lexicon
from werflow.lang.g2p import G2p

SOUNDS = {"sh": "SH", "x": "K S", "ce": "S E", "ci": "S I", "c": "K"}


def said(word):
    """A language with a digraph, a letter of two phones, a soft c and a silent last e."""
    units = re.findall("sh|c[ei]|.", re.sub("(?<=[^c])e$", "", word))
    return tuple(" ".join(SOUNDS.get(unit, unit.upper()) for unit in units).split())


@pytest.fixture(scope="module")
def words():
    draw, onsets = random.Random(0), ["sh", "x", "c", "t", "m", "s", "l"]
    syllables = [onset + vowel for onset in onsets for vowel in "aeio"]
    return list(dict.fromkeys("".join(draw.choices(syllables, k=3)) for _ in range(700)))


@pytest.fixture(scope="module")
def model(words):
    return G2p.learn(Lexicon({word.upper(): {said(word): 1} for word in words[100:]}, "en"))


def test_a_saved_model_says_new_words_by_the_lexicons_rules(model, words, tmp_path):
    model.save(tmp_path / "g2p")
    guesses = G2p.load(tmp_path / "g2p").guess(words[:100])
    assert {word: ways[0].phones for word, ways in guesses.items()} == {
        word: said(word) for word in words[:100]
    }


def test_a_guess_does_not_depend_on_the_other_words(model, words):
    assert model.guess(words[:1])[words[0]] == model.guess(words[:100])[words[0]]


def test_unknown_accents_are_passed_over_and_unknown_letters_are_not(model):
    guesses = model.guess(["Támo-lo", "tazo", "мама", "[noise]", "12", "-", ""])
    assert {word: ways[0].phones for word, ways in guesses.items()} == {"Támo-lo": said("tamolo")}


def test_a_letter_may_be_a_syllable_of_three_phones():
    sounds = {"山": ("sh", "a", "n"), "水": ("sh", "u", "i"), "大": ("d", "a")}
    entries = {a + b: {sounds[a] + sounds[b]: 1.0} for a in sounds for b in sounds}
    (guess,) = G2p.learn(Lexicon(entries)).guess(["大山水"])["大山水"]
    assert guess.phones == ("d", "a", "sh", "a", "n", "sh", "u", "i")


def test_a_lexicon_of_tags_and_a_damaged_model_are_named(tmp_path):
    with pytest.raises(WerflowError, match="no words to learn from"):
        G2p.learn(Lexicon({"<unk>": {("SPN",): 1}}))
    (tmp_path / "g2p").write_text("hello")
    with pytest.raises(WerflowError, match="not a G2P model"):
        G2p.load(tmp_path / "g2p")
