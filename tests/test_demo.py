"""The shipped demo, under its own config, recognises as well as the README says."""

import pytest

from support import Project

# Of the 528 words of dev and test. Another CPU's rounding acts as another seed, and five runs gave
# the network 33 to 39 errors: 45 is three standard deviations above their mean, and a quarter more.
# The GMM has made 53 to 61.
MOST_ERRORS = {"default": 45, "gmm": 65}


@pytest.mark.slow
def test_the_demo_makes_few_errors(tmp_path):
    Project(tmp_path).werflow("init", "demo")
    demo = Project(tmp_path / "demo")
    demo.werflow("run", "results/wer.txt", "--cores", "1", timeout=1500)
    assert sum(demo.result(f"default/{name}")["words"] for name in ("dev", "test")) == 528
    for system, most in MOST_ERRORS.items():
        assert demo.errors(system) <= most, (demo / "results/wer.txt").read_text()
