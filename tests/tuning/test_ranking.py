import csv
import io

from werflow.scoring.ranking import ranking_csv


def scored(name, role, errors, words=100, set_name=None, unit="word"):
    figures = {"errors": errors, "words": words, "wer": 100 * errors / words}
    return {"experiment": name, "set": set_name or role, "role": role, "unit": unit} | figures


def table(results, configs):
    return list(csv.DictReader(io.StringIO(ranking_csv(results, configs))))


def test_seeds_make_one_row_and_test_has_no_say():
    runs = {"a1": (0.1, 1, 10, 1), "a2": (0.1, 2, 14, 3), "b": (0.2, 1, 11, 50)}
    configs = {n: {"seed": r[1], "train": {"lr": r[0], "epochs": 3}} for n, r in runs.items()}
    results = [scored(n, s, e) for n, r in runs.items() for s, e in [("test", r[3]), ("dev", r[2])]]
    assert ranking_csv([*results, scored("gmm", "dev", 0)], configs).splitlines() == [
        "rank,experiments,ranked_on,dev.mean,dev.std,dev.n,test.mean,test.std,test.n,train.lr",
        "1,b,11.00,11.00,,1,50.00,,1,0.2",
        "2,a1 a2,12.00,12.00,2.83,2,2.00,1.41,2,0.1",
    ]


def test_dev_sets_are_pooled_by_their_words():
    results = [
        *(scored("a", "dev", 5, 10, "small"), scored("a", "dev", 10, 990, "large")),
        *(scored("b", "dev", 0, 10, "small"), scored("b", "dev", 30, 990, "large")),
    ]
    rows = table(results, {"a": {"x": 1}, "b": {"x": 2}})
    assert [(row["experiments"], row["ranked_on"]) for row in rows] == [
        ("a", "1.50"),
        ("b", "3.00"),
    ]


def test_a_repeated_point_is_one_sample_and_a_second_output_is_its_own_row():
    configs = {name: {"seed": 1} for name in ("lr=0.1", "twin")}
    results = [scored(name, "dev", 5) for name in ("lr=0.1", "lr=0.1.second", "twin")]
    rows = [(row["rank"], row["experiments"], row["dev.n"]) for row in table(results, configs)]
    assert rows == [("1", "lr=0.1", "1"), ("1", "lr=0.1.second", "1")]


def test_character_rates_do_not_compete_with_word_rates():
    results = [
        scored("c", "dev", 1, unit="character"),
        scored("a", "dev", 9),
        scored("b", "dev", 8),
    ]
    rows = table(results, {name: {"x": name} for name in "abc"})
    assert [row["rank"] + row["experiments"] for row in rows] == ["1b", "2a", "1c"]


def test_no_cell_is_a_formula_but_negative_numbers_stay_numbers():
    configs = {"a": {"lm": '=SUM(1,"2")', "n": -1}, "b": {"lm": "@x", "n": [1, 2]}}
    rows = table([scored(name, "dev", 1) for name in configs], configs)
    assert [(row["lm"], row["n"]) for row in rows] == [('\'=SUM(1,"2")', "-1"), ("'@x", "[1, 2]")]
