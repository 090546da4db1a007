"""Every parser of ours gives back what was written, and meets damage with a user's error."""

import contextlib
import csv
import gzip
import struct
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from werflow.common import tensors
from werflow.common.errors import Problems, WerflowError
from werflow.common.files import nfc, read_lines
from werflow.config.load import load
from werflow.config.schedule import value_at
from werflow.corpus.arpa import read_ngrams
from werflow.corpus.datadir import read_table
from werflow.corpus.lexicon import read_lexicon
from werflow.corpus.manifest import read_manifest
from werflow.kaldi.ark import ScpEntry, read_ark, read_matrix, write_ark
from werflow.kaldi.fst import read_labels
from werflow.kaldi.transitions import read_transitions
from werflow.kaldi.vectors import (
    format_vector,
    parse_vectors,
    read_counts,
    read_symbols,
    read_vectors,
)

seeded = settings(derandomize=True, max_examples=60, deadline=None, database=None)
words = st.text(st.characters(categories=["Ll", "Lu", "Lo"]), min_size=1, max_size=6).map(nfc)
sentences = st.lists(words, max_size=4).map(" ".join)


@contextlib.contextmanager
def scratch(data=b""):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "file")).write_bytes(data)
        yield path


@seeded
@given(
    st.dictionaries(words, sentences),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
    st.booleans(),
)
def test_tables(table, end, encoding, zipped):
    data = "".join(f"{key} {value}{end}" for key, value in table.items()).encode(encoding)
    with scratch(gzip.compress(data) if zipped else data) as path:
        assert {key: value for key, (_, value) in read_table(path, Problems()).items()} == table


@seeded
@given(
    st.dictionaries(
        words, st.sets(st.lists(words, min_size=1, max_size=3).map(tuple), min_size=1), min_size=1
    )
)
def test_lexicons(entries):
    lines = [
        f"{word}({n}) {' '.join(way)}\n" for word in entries for n, way in enumerate(entries[word])
    ]
    with scratch("".join(lines).encode()) as path:
        assert {word: set(ways) for word, ways in read_lexicon(path).entries.items()} == entries


@seeded
@given(
    st.lists(
        st.lists(words | st.sampled_from(['"', ",", ";", '"a"']), max_size=4).map(" ".join),
        min_size=1,
    ),
    st.sampled_from(",;\t"),
)
def test_manifests(texts, delimiter):
    with scratch() as path:
        with open(path, "w", newline="", encoding="utf-8") as stream:
            rows = [(f"{n}.wav", text) for n, text in enumerate(texts)]
            csv.writer(stream, delimiter=delimiter).writerows([("path", "text"), *rows])
        assert [utterance.text for utterance in read_manifest(path, Problems())] == texts


@seeded
@given(st.dictionaries(words, st.tuples(st.floats(-99, 0), st.none() | st.floats(-9, 9))))
def test_arpa(unigrams):
    body = "".join(f"{p}\t{word} {'' if b is None else b}\n" for word, (p, b) in unigrams.items())
    with scratch(
        f"\\data\\\nngram 1={len(unigrams)}\n\\1-grams:\n{body}\\end\\\n".encode()
    ) as path:
        assert {word: (p, b) for (word,), p, b in read_ngrams(path)} == unigrams


@seeded
@given(st.dictionaries(words, arrays(np.float32, st.tuples(st.integers(1, 4), st.integers(1, 4)))))
def test_matrices(matrices):
    with scratch() as path:
        offsets = write_ark(path, matrices.items())
        np.testing.assert_equal(dict(read_ark(path)), matrices)
        np.testing.assert_equal(
            {k: read_matrix(ScpEntry.parse(f"{path}:{at}")) for k, at in offsets.items()}, matrices
        )


@seeded
@given(st.dictionaries(words, arrays(np.int32, st.integers(0, 5))))
def test_vectors(vectors):
    binary = b"".join(format_vector(key, vector) for key, vector in vectors.items())
    text = "".join(f"{key} {' '.join(map(str, v))}\r\n" for key, v in vectors.items()).encode()
    for data in (binary, text):
        np.testing.assert_equal(dict(parse_vectors(data, "here")), vectors)


@seeded
@given(st.lists(st.tuples(st.floats(0, 9), st.integers(1, 4)), min_size=1))
def test_schedules(pieces):
    expected = [value for value, epochs in pieces for _ in range(epochs)] + [pieces[-1][0]]
    schedule = "|".join(f"{value}*{epochs}" for value, epochs in pieces)
    assert [value_at(schedule, epoch) for epoch in range(1, len(expected) + 1)] == expected


READERS = {
    "exp/tri1_ali_dev/final.mdl": read_transitions,
    "exp/tri1/graph/HCLG.fst": read_labels,
    "exp/tri1/graph/words.txt": read_symbols,
    "exp/tri1_ali_dev/ali.1.gz": lambda path: list(read_vectors(path)),
    "data/dev/feats.ark": lambda path: list(read_ark(path)),
    "data/dev/cmvn.ark": lambda path: list(read_ark(path)),
    "data/dev/feats.scp": lambda path: [
        ScpEntry.parse(v) for _, v in read_table(path, Problems()).values()
    ],
    "results/default/model.safetensors": tensors.load,
    "config/config.yaml": lambda path: load([path]),
    "counts": read_counts,
    "lexicon": read_lexicon,
    "manifest": lambda path: read_manifest(path, Problems()),
    "arpa": lambda path: list(read_ngrams(path)),
}
SAMPLES = {
    "counts": b" [ 1.5 2.5 ]\n",
    "lexicon": b";;; x\na 1.0 AH\na(2) 0.5 EY # y\n",
    "manifest": b'path,text\na.wav,"b, c"\n',
    "arpa": b"\\data\\\nngram 1=1\nngram 2=1\n\\1-grams:\n-1 a -1\n\\2-grams:\n-1 a a\n\\end\\\n",
}


@pytest.mark.parametrize("name", READERS)
def test_damage_gives_an_error_that_a_user_can_read(trained_from_kaldi, name):
    sound = SAMPLES.get(name) or (trained_from_kaldi / name).read_bytes()
    sound = gzip.decompress(sound) if name.endswith(".gz") else sound
    with scratch(sound) as path:
        READERS[name](path)
    refused = []

    @seeded
    @given(st.integers(0, min(len(sound), 1200)), st.binary(max_size=4), st.booleans())
    def damaged(at, junk, cut):
        with scratch(sound[:at] + junk + (b"" if cut else sound[at + len(junk) :])) as path:
            try:
                READERS[name](path)
            except WerflowError as error:
                refused.append(error)

    damaged()
    assert refused


def test_a_text_model_means_what_the_binary_one_does(trained, kaldi):
    model = trained / "results/work/default/gmm/tri/final.mdl"
    kaldi.run(["gmm-copy", "--binary=false", model, kaldi.scratch / "text.mdl"])
    transitions = read_transitions(kaldi.scratch / "text.mdl")
    assert transitions.digest == read_transitions(model).digest
    (kaldi.scratch / "all").write_text(
        f"key {' '.join(map(str, range(1, len(transitions.pdf))))}\n"
    )
    pdfs = kaldi.run(["ali-to-pdf", model, f"ark:{kaldi.scratch / 'all'}", "ark,t:-"]).split()[1:]
    assert transitions.pdf[1:].tolist() == list(map(int, pdfs))


def test_a_huge_matrix_is_refused_unread():
    header = b"key " + struct.pack("<5sbibi", b"\0BFM ", 4, 2**30, 4, 2**10)
    with scratch(header) as path, pytest.raises(WerflowError, match="over 1,073,741,824 cells"):
        list(read_ark(path))


def test_another_encoding_is_not_guessed():
    with scratch("a\ncafé\n".encode("cp1252")) as path, pytest.raises(WerflowError, match=":2: "):
        list(read_lines(path))


def test_common_voices_stray_quotes_and_a_spreadsheets_quoted_tab():
    rows = b'path\tsentence\tage\na.mp3\t"Go, he said\t\nb.mp3\t"Go" he said\t\nc.mp3\t"a\tb"\t\n'
    with scratch(rows) as path:
        texts = [utterance.text for utterance in read_manifest(path, Problems())]
    assert texts == ['"Go, he said', '"Go" he said', "a b"]


def test_lines_keep_their_numbers_across_blocks():
    lines = ["x" * (n % 50) for n in range(9000)]
    with scratch("\r\n".join(lines).encode()) as path:
        assert list(read_lines(path)) == list(enumerate(lines, 1))
    refused = pytest.raises(WerflowError, match=":9000: this is not UTF-8")
    with scratch("\n".join(lines).encode() + b"\xff") as path, refused:
        list(read_lines(path))
