from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from werflow.scoring.errors import Counts, align, count

REFERENCE = Path(__file__).parents[3] / "shared/kaldi-reference"
WORDS = st.lists(st.sampled_from(["a", "*", "***", "<eps>"]), max_size=10)


def test_counts_add_up():
    total = Counts(700, 10, 2, 30) + Counts(73, 3, 0, 8)
    assert total.kaldi_line() == "%WER 6.86 [ 53 / 773, 13 ins, 2 del, 38 sub ]"


def test_an_empty_reference_has_a_finite_rate():
    assert count([], []).rate == 0
    assert count([], ["a", "b"]).rate == 200


def edit_distance(ref, hyp):
    row = list(range(len(hyp) + 1))
    for said in ref:
        above, row = row, [row[0] + 1]
        for n, heard in enumerate(hyp):
            row.append(min(above[n] + (said != heard), above[n + 1] + 1, row[n] + 1))
    return row[-1]


@settings(derandomize=True, deadline=None)
@given(WORDS, WORDS)
def test_an_alignment_holds_both_sides_and_the_fewest_errors(ref, hyp):
    pairs = align(ref, hyp)
    assert [said for said, _ in pairs if said is not None] == ref
    assert [heard for _, heard in pairs if heard is not None] == hyp
    assert sum(said != heard for said, heard in pairs) == edit_distance(ref, hyp)
    assert count(ref, hyp) == Counts(
        len(ref),
        sum(said is None for said, _ in pairs),
        sum(heard is None for _, heard in pairs),
        sum(None not in pair and pair[0] != pair[1] for pair in pairs),
    )


def transcripts(path):
    return {utt: words for utt, *words in map(str.split, path.read_text().splitlines())}


@pytest.mark.skipif(not REFERENCE.is_dir(), reason="needs ../shared/kaldi-reference")
@pytest.mark.parametrize("name", ["dev", "test"])
def test_the_line_is_compute_wers(name):
    references = transcripts(REFERENCE / f"data/{name}/text")
    hypotheses = transcripts(REFERENCE / f"expected/{name}_hyp.txt")
    total = sum((count(references[utt], hypotheses[utt]) for utt in references), Counts())
    expected = (REFERENCE / f"expected/{name}_wer.txt").read_text()
    assert total.kaldi_line() == expected.splitlines()[0]
