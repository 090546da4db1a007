import pytest

from werflow.scoring.errors import Counts
from werflow.scoring.weights import choose


def grid(errors, penalties=(0.0, 0.5, 1.0)):
    return {
        (weight, penalty): Counts(100, substitutions=count)
        for weight, count in enumerate(errors, 1)
        for penalty in penalties
    }


@pytest.mark.parametrize(
    ("errors", "weight"),
    [
        pytest.param([3], 1, id="one weight"),
        pytest.param([0] * 9, 5, id="all tied"),
        pytest.param([9, 6, 4, 3, 4, 6, 9], 4, id="valley"),
        pytest.param([9, 7, 5, 3], 4, id="slope"),
        pytest.param([1200, 1000, 1100, 1100, 1100, 1100], 2, id="a clear lead on a large set"),
        pytest.param([9, 2, 2, 2, 2, 2, 9, 9, 9], 4, id="plateau"),
        pytest.param([19, 10, 19, 19, 11, 11, 11, 19], 5, id="lucky dip"),
        pytest.param([0, 0, 9, 9, 9, 0, 0, 0, 9], 6, id="never the ridge between two valleys"),
    ],
)
def test_the_choice(errors, weight):
    table = grid(errors)
    assert choose(table) == choose(dict(reversed(table.items()))) == (weight, 0.5)


def test_the_penalty_is_chosen_too():
    table = {(w, p): Counts(100, abs(w - 7) + abs(p + 1)) for w in range(12) for p in range(-2, 4)}
    assert choose(table) == (7, -1)


def test_a_grid_with_a_hole():
    table = grid([9, 4, 1, 4, 9])
    del table[3, 0.5]
    assert choose(table) in {(3, 0.0), (3, 1.0)}
