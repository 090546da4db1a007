"""What a release stored opens whole, and says what it said then."""

import json
import re
from importlib.util import find_spec

import pytest

import werflow as package
from release import probes
from release.folder import HERE, RELEASES, werflow

# Confidences move in their last digits with the processor's arithmetic.
ROUNDING = 0.011


def as_then(now, then):
    """`now` without the keys that are new, and with `then`'s numbers where they agree."""
    if isinstance(then, dict) and isinstance(now, dict):
        return {key: as_then(now[key], then[key]) for key in then if key in now}
    if isinstance(then, list) and isinstance(now, list) and len(now) == len(then):
        return list(map(as_then, now, then))
    return then if isinstance(then, float) and now == pytest.approx(then, abs=ROUNDING) else now


def answers(release):
    return json.loads((release / "answers.json").read_text())


def marks(choice):
    absent = choice.endswith("tuned") and not find_spec("transformers")
    return pytest.mark.skipif(absent, reason="the `pretrained` extra is not installed")


def of_every_release(choices):
    """A test's parameters: each release with each of `choices(release)`."""
    pairs = [(release, choice) for release in RELEASES for choice in choices(release)]
    return [
        pytest.param(release, choice, id=f"{release.name}-{choice}", marks=marks(choice))
        for release, choice in pairs
    ]


def experiments(release):
    return dict.fromkeys(
        re.findall(r"(?:transcripts of|recognised by) (\w+)", str([*answers(release)]))
    )


@pytest.mark.parametrize(("release", "question"), of_every_release(answers))
def test_the_answer_is_the_releases_own(release, stored, question):
    then = answers(release)[question]
    assert then
    assert as_then(probes.ALL[question](stored), then) == then


@pytest.mark.parametrize(("release", "experiment"), of_every_release(experiments))
def test_an_export_transcribes_its_test_set_as_the_workflow_did(stored, experiment):
    results = stored / "results" / experiment
    printed = werflow(stored, "transcribe", results / "export", "data/test", "--trust-code")
    assert printed == (results / "decode/test/hyp.txt").read_text()


@pytest.mark.parametrize("experiment", ["adapted", "every"])
def test_a_loaded_export_does_so_again_and_again(stored, experiment, monkeypatch):
    monkeypatch.chdir(stored)
    results = stored / "results" / experiment
    with package.load(results / "export", cores=1, trust_code=True) as model:
        (results / "export").rename(stored / "elsewhere")
        for _ in range(2):
            printed = "".join(each.line() for each in model.transcribe("data/test"))
            assert printed == (results / "decode/test/hyp.txt").read_text()


@pytest.mark.parametrize("release", [HERE / "58a55bb"], ids=["58a55bb"])
def test_an_export_from_before_aligning_says_that_it_cannot(stored, monkeypatch):
    monkeypatch.chdir(stored)
    refusal = pytest.raises(package.WerflowError, match="lacks what aligning needs")
    with package.load("results/adapted/export", cores=1) as model, refusal:
        model.align("data/test")
