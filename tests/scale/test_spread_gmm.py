"""The last GMM stage of a corpus that is too large for one job."""

import re

import pytest

from werflow.common.files import read_json

SPREAD = {"last": "sat", "one_job_hours": 0.03125, "pronunciations": True}
STAGE = {"iterations": 5, "leaves": 130}


@pytest.mark.parametrize("last", ["tri", "lda", "sat"])
def test_only_a_large_corpus_is_spread(project, last):
    project.configure(gmm={"last": last})
    assert not project.steps("accumulate_gmm")
    project.configure(gmm=SPREAD | {"last": last})
    assert project.steps(f"train_{last}")[0].subset == 11_250
    assert len(project.steps("update_gmm")) == 4 + (last == "sat")
    assert len(project.steps("accumulate_gmm")) == 2 * len(project.steps("update_gmm"))


@pytest.mark.slow
def test_each_pass_fits_all_the_speech_better_and_every_rule_takes_the_result(project):
    project.configure(gmm=SPREAD | {"lda": STAGE | {"dim": 24}, "sat": STAGE})
    project.run(target="results/gmm/decode/dev/score.json")
    logs = [
        project / f"results/work/logs/update_gmm/{s.key}.log" for s in project.steps("update_gmm")
    ]
    fits = [
        re.search(r"avg like per frame = (\S+) over (\S+)", log.read_text()) for log in logs[:4]
    ]
    likelihoods = [float(fit[1]) for fit in fits]
    assert likelihoods == sorted(set(likelihoods))
    assert float(fits[0][2]) > 2 * 11_250
    assert read_json(project / "results/gmm/decode/dev/score.json")["wer"] < 25
    project.configure(experiments={"default": {}, "chain": {"model": "chain"}})
    targets = ["all", "exports", "results/default/lang", "results/default/alignments/dev"]
    project.werflow("run", "-n", *targets)
