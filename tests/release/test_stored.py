"""What a release stored opens whole, and says what it said then."""

import json

import pytest

import werflow as package
from release import probes
from release.folder import werflow

# Confidences move in their last digits with the processor's arithmetic.
ROUNDING = 0.011


def as_then(now, then):
    """`now` without the keys that are new, and with `then`'s numbers where they agree."""
    if isinstance(then, dict) and isinstance(now, dict):
        return {key: as_then(now[key], then[key]) for key in then if key in now}
    if isinstance(then, list) and isinstance(now, list) and len(now) == len(then):
        return list(map(as_then, now, then))
    return then if isinstance(then, float) and now == pytest.approx(then, abs=ROUNDING) else now


@pytest.mark.parametrize("question", probes.ALL)
def test_the_answer_is_the_releases_own(release, stored, question):
    then = json.loads((release / "answers.json").read_text())[question]
    assert then
    assert as_then(probes.ALL[question](stored), then) == then


@pytest.mark.parametrize("experiment", ["plain", "adapted", "every"])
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
        with pytest.raises(package.WerflowError, match="lacks what aligning needs"):
            model.align("data/test")
