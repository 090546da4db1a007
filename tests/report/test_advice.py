"""The report's next step follows the run's own figures."""

import pytest

from werflow.report.advice import advice

CONFIG = {
    "use": {"train": ["train"], "untranscribed": []},
    "lm": {"text": ["text.txt"]},
    "lexicon": "lexicon.txt",
    "g2p": True,
    "encoder": None,
}
TAUGHT = {"use": {"train": ["train"], "untranscribed": ["radio"]}}


def on_dev(name, errors, oov=0):
    counts = {"words": 1000, "errors": errors, "wer": errors / 10, "overlap": {"oov": oov}}
    return {"experiment": name, "role": "dev", "unit": "word", **counts}


def made_from(minutes=60, g2p=True, **keys):
    return {"config": CONFIG | keys, "minutes": {"train": minutes}, "g2p": g2p}


@pytest.mark.parametrize(
    ("oov", "experiment", "step"),
    [
        (100, made_from(lm=None), "Give the LM any text"),
        (100, made_from(g2p=False), "Set language"),
        (100, made_from(g2p=False, lexicon=None), "model: pretrained"),
        (100, made_from(), "model: pretrained"),
        (10, made_from(g2p=False, lm=None), "model: pretrained"),
        (10, made_from(minutes=6000), "use.untranscribed"),
        (100, made_from(minutes=6000, **TAUGHT), "Add text on the same subjects"),
        (10, made_from(minutes=6000, **TAUGHT), "Transcribe more"),
    ],
)
def test_the_step_suits_the_minutes_and_the_oov_rate(oov, experiment, step):
    assert step in advice([on_dev("a", 300, oov)], {"a": experiment})


def test_it_speaks_of_the_best_experiment_on_dev_and_not_on_test():
    scores = [on_dev("a", 300), on_dev("b", 200), on_dev("a", 100) | {"role": "test"}]
    assert advice(scores, {"a": made_from(), "b": made_from()}).startswith("b does best")
    assert advice(scores[2:], {"a": made_from()}) is None
