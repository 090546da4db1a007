import random

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from werflow.common.errors import WerflowError
from werflow.lang.ngram import write_arpa


def estimate(folder, sentences, order):
    """Probabilities and back-off weights by n-gram, after checking the file's header."""
    write_arpa(iter(sentences), order, folder / "lm.arpa")
    header, *sections, end = (folder / "lm.arpa").read_text("utf-8").split("\n\n")
    sizes = [len(section.splitlines()) - 1 for section in sections]
    assert header.splitlines() == ["\\data\\", *(f"ngram {n}={k}" for n, k in enumerate(sizes, 1))]
    assert all(sizes)
    assert end == "\\end\\\n"
    rows = [line.split("\t") for section in sections for line in section.splitlines()[1:]]
    return (
        {tuple(row[1].split()): 10 ** float(row[0]) for row in rows},
        {tuple(row[1].split()): 10 ** float(row[2]) for row in rows if len(row) == 3},
    )


def probability(model, gram):
    listed, backoffs = model
    if gram in listed:
        return listed[gram]
    return backoffs.get(gram[:-1], 1) * probability(model, gram[1:])


def zipf_text():
    generator = random.Random(0)
    words, shares = [f"w{n}" for n in range(60)], [1 / n for n in range(1, 61)]
    return [generator.choices(words, shares, k=generator.randrange(8)) for _ in range(120)]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(st.lists(st.sampled_from("abcdé"), max_size=7), min_size=1, max_size=20).filter(any),
    st.integers(1, 5),
)
@example([[digit] for digit in "0123456789"] * 240, 5)
@example([["a"]], 3)
@example([[], [], ["a", "a"]], 2)
@example(zipf_text(), 3)
def test_every_context_sums_to_one(tmp_path_factory, sentences, order):
    model = estimate(tmp_path_factory.mktemp("lm"), sentences, order)
    vocabulary = {word for sentence in sentences for word in sentence} | {"</s>"}
    assert {gram[0] for gram in model[0] if len(gram) == 1} == vocabulary | {"<s>"}
    assert max(map(len, model[0])) == min(order, max(map(len, sentences)) + 2)
    for context in [(), *model[0]]:
        total = sum(probability(model, (*context, word)) for word in vocabulary)
        assert total == pytest.approx(1, abs=1e-5)


def test_a_bigram_worked_out(tmp_path):
    # Too few counts to estimate discounts, so 1, 2 and 3 lose 0.5, 1 and 1.5.
    listed, backoffs = estimate(tmp_path, [["a", "b"], ["a", "b"], ["b"]], 2)
    # Distinct predecessors: a 1, b 2, </s> 1. Half the mass is freed, and shared by three words.
    a, b, end = 0.5 / 4 + 1 / 6, 1 / 4 + 1 / 6, 0.5 / 4 + 1 / 6
    expected = {
        ("<s>",): 0,
        ("a",): a,
        ("b",): b,
        ("</s>",): end,
        ("<s>", "a"): 1 / 3 + a / 2,
        ("<s>", "b"): 0.5 / 3 + b / 2,
        ("a", "b"): 1 / 2 + b / 2,
        ("b", "</s>"): 1.5 / 3 + end / 2,
    }
    assert listed == pytest.approx(expected, abs=1e-5)
    assert backoffs == pytest.approx({("<s>",): 0.5, ("a",): 0.5, ("b",): 0.5}, abs=1e-5)


def test_discounts_come_from_the_counts_of_counts(tmp_path):
    # n1..n4 = 2, 1, 1, 1 (</s> is seen once), so Y = 1/2 and the discounts are 1/2, 1/2 and 1.
    listed, _ = estimate(tmp_path, [list("abbcccdddd")], 1)
    shared = 3.5 / 11 / 5
    expected = [kept / 11 + shared for kept in (0.5, 1.5, 2, 3)]
    assert [listed[word,] for word in "abcd"] == pytest.approx(expected, abs=1e-5)


def test_the_order_of_sentences_changes_no_byte(tmp_path):
    write_arpa(zipf_text(), 3, tmp_path / "forwards")
    write_arpa(reversed(zipf_text()), 3, tmp_path / "backwards")
    assert (tmp_path / "forwards").read_bytes() == (tmp_path / "backwards").read_bytes()


@pytest.mark.parametrize(
    ("sentences", "order", "message"),
    [
        ([], 2, "no words"),
        ([[], []], 2, "no words"),
        ([["a", "</s>"]], 2, "'a </s>' holds"),
        ([["a"]], 0, "1 or more"),
    ],
)
def test_bad_input_writes_nothing(tmp_path, sentences, order, message):
    with pytest.raises(WerflowError, match=message):
        write_arpa(sentences, order, tmp_path / "lm.arpa")
    assert not list(tmp_path.iterdir())
