import pytest

from werflow.common.errors import WerflowError
from werflow.scoring import bootstrap
from werflow.scoring.bootstrap import Difference, interval, paired
from werflow.scoring.errors import Counts

RIGHT, WRONG = Counts(1), Counts(1, substitutions=1)
VARIED = [Counts(5 + n % 7, deletions=n % 4) for n in range(50)]


def test_single_words_give_the_binomial_interval():
    half = 196 * (0.2 * 0.8 / 2500) ** 0.5
    assert interval([WRONG] * 500 + [RIGHT] * 2000) == pytest.approx(
        (20 - half, 20 + half), abs=0.1
    )


def test_utterances_are_resampled_whole():
    low, high = interval([Counts(100, deletions=100)] * 5 + [Counts(100)] * 20)
    assert (low, high) == (4, 36)  # 1 and 9 of 25: the binomial's 2.5% and 97.5% points


def test_neither_order_nor_batching_changes_the_interval(monkeypatch):
    expected = interval(VARIED)
    monkeypatch.setattr(bootstrap, "CELLS_PER_BATCH", 999)
    assert interval(VARIED[::-1]) == expected


def test_degenerate_sets():
    assert interval([]) == interval([RIGHT]) == interval([Counts()]) == (0, 0)
    assert interval([Counts(0, insertions=1), RIGHT]) == (0, 200)


def test_pairing_finds_a_gain_that_the_separate_intervals_hide():
    a, b = [WRONG] * 50 + [RIGHT] * 50, [WRONG] * 44 + [RIGHT] * 56
    assert interval(b)[1] > interval(a)[0]
    found = paired(a, b)
    assert found.low < found.delta == -6 < found.high < 0
    assert found.probability_b_better == pytest.approx(1 - 0.94**100, abs=0.002)
    assert paired(b, a).probability_b_better == 0


def test_a_system_does_not_differ_from_itself():
    assert paired(VARIED, VARIED) == Difference(0, 0, 0, 0)


@pytest.mark.parametrize("other", [VARIED[1:], VARIED[::-1]])
def test_other_references_are_refused(other):
    with pytest.raises(WerflowError, match="different references"):
        paired(VARIED, other)
