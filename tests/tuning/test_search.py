import re
import statistics
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import SMALL
from werflow.common.errors import WerflowError
from werflow.config.base import NAME_PATTERN
from werflow.config.load import resolve
from werflow.config.search import ParameterSearch, expand

DEFAULT = {"default": {}}
DRAWS = {
    "rate": {"log_uniform": [1e-4, 1]},
    "dropout": {"uniform": [0.1, 0.3]},
    "layers": {"integer": [2, 4]},
    "kind": {"choice": ["gru", "lstm"]},
}


def test_a_grid_is_crossed_with_experiments_and_seeds():
    search = {"grid": {"train.lr": [0.02, 0.04]}, "seeds": [1, 2]}
    experiments = {"default": None, "long": {"train": {"epochs": 9, "lr": 1}}}
    found = resolve(SMALL | {"search": search, "experiments": experiments}).experiments
    points = [f"lr={rate}+seed={seed}" for rate in (0.02, 0.04) for seed in (1, 2)]
    assert set(found) == {*points, *(f"long+{point}" for point in points)}
    last = found["long+lr=0.04+seed=2"]
    assert (last.train.epochs, last.train.lr, last.seed) == (9, 0.04, 2)
    assert found["lr=0.02+seed=1"].train.epochs == SMALL["train"]["epochs"]


def test_a_key_inside_a_searched_section_survives_and_order_means_nothing():
    grid = {"model.networks.encoder.size": [32], "model": ["gru", "lstm"]}
    found = resolve(SMALL | {"search": {"grid": grid}}).experiments
    encoder = found["model=lstm+size=32"].model_dump()["model"]["networks"]["encoder"]
    assert (encoder["type"], encoder["size"]) == ("lstm", 32)
    assert list(expand(ParameterSearch(grid=dict(reversed(grid.items()))), DEFAULT)) == list(found)


def test_keys_that_end_alike_get_longer_labels():
    grid = {"gmm.mono.iterations": [5], "gmm.tri.iterations": [6]}
    assert list(expand(ParameterSearch(grid=grid), DEFAULT)) == [
        "mono_iterations=5+tri_iterations=6"
    ]


def test_draws_have_their_distributions():
    trials = list(expand(ParameterSearch(random=DRAWS, trials=600, limit=600), DEFAULT).values())
    rates, dropouts = ([trial[key] for trial in trials] for key in ("rate", "dropout"))
    assert 1e-4 <= min(rates) < 2e-4 < 0.5 < max(rates) <= 1
    assert 0.005 < statistics.median(rates) < 0.02
    assert 0.1 <= min(dropouts) < 0.19 < statistics.mean(dropouts) < 0.21 < max(dropouts) <= 0.3
    pairs = Counter((trial["layers"], trial["kind"]) for trial in trials)
    assert set(pairs) == {(n, kind) for n in (2, 3, 4) for kind in ("gru", "lstm")}
    assert min(pairs.values()) > 70


def test_only_the_random_seed_moves_a_draw():
    few = expand(ParameterSearch(random={"rate": DRAWS["rate"]}, trials=3), DEFAULT)
    more = expand(ParameterSearch(random=dict(reversed(DRAWS.items())), trials=12), DEFAULT)
    other = expand(ParameterSearch(random=DRAWS, trials=3, random_seed=1), DEFAULT)
    assert all(few[name]["rate"] == more[name]["rate"] != other[name]["rate"] for name in few)


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_subnormal=False)
    | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=4,
)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(VALUES, min_size=1, max_size=4, unique_by=repr), st.sampled_from(["a", "a" * 99]))
def test_any_values_give_valid_names_that_differ_on_any_file_system(values, experiment):
    names = expand(ParameterSearch(grid={"lm": values}), {experiment: None})
    assert all(re.fullmatch(NAME_PATTERN, f"{name}.posteriors") for name in names)
    assert len({name.lower() for name in names}) == len(values)


@pytest.mark.parametrize(
    ("search", "message"),
    [
        ({"grid": {"train.epoch": [1]}}, "Did you mean 'epochs'"),
        ({"grid": {"train..lr": [1]}}, "not a dotted key"),
        ({"grid": {"train.lr": []}}, "at least 1"),
        ({"grid": {"train.lr": [0.1, 0.1]}}, "lists a value twice"),
        ({"grid": {"seed": [1]}, "seeds": [2]}, "seed is set by two"),
        ({"trials": 3}, "needs keys under `random`"),
        ({"random": {"train.lr": {"log_uniform": [0, 1]}}}, "positive"),
        ({"random": {"train.lr": {"uniform": [2, 1]}}}, "[low, high]"),
        ({"random": {"train.lr": {"uniform": [1, 2], "choice": [1]}}}, "exactly one"),
        ({"random": {"train.lr": {"uniform": [1, 2]}}, "trials": 10**12}, "search.limit is 200"),
    ],
)
def test_a_faulty_search_is_explained(search, message):
    with pytest.raises(WerflowError, match=re.escape(message)):
        resolve(SMALL | {"search": search})


def test_points_share_features_alignments_and_graph(project):
    alone = Counter(step.rule for step in project.plan().steps)
    project.configure(search={"grid": {"train.lr": [0.02, 0.04]}, "seeds": [1, 2]})
    searched = Counter(step.rule for step in project.plan().steps)
    assert (searched["select_model"], searched["init_model"]) == (4, 2)
    for rule in ("features", "train_mono", "train_tri", "align", "graph", "make_chunk"):
        assert searched[rule] == alone[rule] > 0
