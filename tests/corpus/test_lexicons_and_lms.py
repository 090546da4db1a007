"""Lexicons, phone maps and ARPA files as they are published, and as spreadsheets save them."""

import lzma
import struct

import pytest

from werflow.common.errors import WerflowError
from werflow.corpus.arpa import read_ngrams
from werflow.corpus.lexicon import read_lexicon
from werflow.scoring.tokens import read_map


@pytest.fixture
def saved(tmp_path):
    def save(data):
        (tmp_path / "file").write_bytes(data if isinstance(data, bytes) else data.encode())
        return tmp_path / "file"

    return save


ENTRIES = {"blue": {("b", "l", "u"): 1.0}, "read": {("r", "e", "d"): 0.5, ("r", "i", "d"): 1.0}}
LEXICONS = {
    "MFA": "blue\t1.0\t0.12\t1.05\t0.97\tb l u\nread\t0.5\t0.3\t2.64\t1.1\tr e d\n"
    "read\t1.0\t0.0\t0.0\t0.0\tr i d\n<eps>\t1.0\t0.0\t0.0\t0.0\tsil\n",
    "MFA, with numbers for the words seen in training": "blue\tb l u\nread\tr i d\n"
    "read\t0.5\t0.3\t2.64\t1.1\tr e d\n",
    "MFA, with a word added": "read\t0.5\t0.3\t2.64\t1.1\tr e d\nread\t1.0\tr i d\nblue b l u\n",
    "MFA, with a phrase": "blue\tb l u\nread\t0.5\tr e d\nread\tr i d\nblue sky\tb l u s k\n",
    "MFA, from a spreadsheet": "blue\t1\t0\t1\t1\tb l u\nread\t0,5\t0,3\t2\t1,1\tr e d\n"
    "read\tr i d\t\t\t\t\n",
    "CSV": "Word,Probability,Pronunciation\nblue,1,b l u\nread,0.5,r e d\n,,\nread,1,r i d\n",
    "semicolons": '"blue";1;"b l u"\n"read";0,5;"r e d"\n"read";1;"r i d"\n',
    "quoted cells": '"blue"\t1\t"b l u"\n"read"\t0.5\t"r e d"\n"read"\t1\t"r i d"\n',
}


@pytest.mark.parametrize("form", LEXICONS)
def test_a_lexicon(saved, form):
    assert read_lexicon(saved(LEXICONS[form])).entries == ENTRIES


def test_a_title_adds_no_phones(saved):
    entries = "".join(f"w{number} a b\n" for number in range(60))
    assert read_lexicon(saved(f"Field lexicon\t\n\t\n{entries}")).phones == ["a", "b"]
    assert read_lexicon(saved(f"<unk> spn\n\n{entries}")).phones == ["a", "b", "spn"]
    headed = f"Field lexicon\nSecond draft\n\nword\tphones\n{entries}"
    assert read_lexicon(saved(headed)).phones == ["a", "b"]
    assert read_lexicon(saved("Field lexicon\n\nx 1.0 a\ny 0.5 b\n")).phones == ["a", "b"]
    assert read_lexicon(saved("z c\n\nx a\ny b\n")).phones == ["a", "b", "c"]


def test_pronunciations_without_spaces_are_refused(saved):
    with pytest.raises(WerflowError, match="space between the phones"):
        read_lexicon(saved("".join(f"w{number}\t/ab{number}/\n" for number in range(300))))


@pytest.mark.parametrize("probability", ["", "0.5 "])
def test_phones_named_by_digits(saved, probability):
    ways = {"a": "1 2 3 4 5", "b": "7 1", "c": "12"}
    text = "".join(f"{word} {probability}{way}\n" for word, way in ways.items())
    entries = read_lexicon(saved(text)).entries
    assert {word: " ".join(*entries[word]) for word in entries} == ways


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("a 1.5 x", "a probability above 0"),
        *(
            (f"a {cells} x", "one number or four")
            for cells in ("0.5 0.2", "NaN", "#REF!", "ca 0.5")
        ),
    ],
)
def test_numbers_never_become_phones(saved, line, expected):
    with pytest.raises(WerflowError, match=f"file:2: expected {expected}"):
        read_lexicon(saved(f"b 1.0 y\n{line}\n"))


@pytest.mark.parametrize("text", ["ao aa\nq\n", "ao,aa\nq,\n,\n", '"ao"\t"aa"\r\n"q"\t\r\n'])
def test_a_phone_map(saved, text):
    assert read_map(saved(text)) == {"ao": "aa", "q": None}


def arpa(words):
    unigrams = b"".join(b"-1\t%b\t-0.5\n" % word for word in words)
    bigrams = b"".join(b"-2\t%b %b\n" % (word, word) for word in words)
    counts = b"ngram 1=%d\nngram 2=%d\n" % (len(words), len(words))
    return b"\\data\\\n%b\n\\1-grams:\n%b\n\\2-grams:\n%b\n\\end\\\n" % (counts, unigrams, bigrams)


def ngrams(words):
    return [([w], -1, -0.5) for w in words] + [([w, w], -2, None) for w in words]


def test_words_from_the_web_stay_whole_and_apart(saved):
    words = [
        "red",
        "non\xa0!",
        "\u3000",
        "\u200b",
        "\ufeffred",
        "a\x85b",
        "a\u2028",
        "\x1c",
        "\x1a",
    ]
    words += ["\ufffd", "a\x0cb", "caf\xe9", "cafe\u0301", "-1.5"]
    assert list(read_ngrams(saved(arpa([word.encode() for word in words])))) == ngrams(words)


def test_a_broken_character_is_spelt_out_and_accents_are_composed(saved):
    path = saved(arpa([b"caf\xe9", "the\u0301".encode()]))
    assert list(read_ngrams(path)) == ngrams(["caf\\xe9", "th\xe9"])


@pytest.mark.parametrize(
    "data",
    [
        b"mmap lm http://kheafield.com/code format version 5\n\0" + struct.pack("<qff", 0, 1, -0.5),
        b"Trie Language Model\3" + struct.pack("<iif", 9, 80, -0.5),
        struct.pack("<i", 17) + b"Darpa Trigram LM\0",
        struct.pack("<ii", 2125659606, 6) + b"vector",
        lzma.compress(arpa([b"a"])),
    ],
    ids=["KenLM", "Sphinx", "DMP", "OpenFst", "xz"],
)
def test_a_binary_model(saved, data):
    with pytest.raises(WerflowError, match=r"this is a binary model.* ARPA text is needed"):
        list(read_ngrams(saved(data)))
