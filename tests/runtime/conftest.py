"""One small `chain` model with a pruned LM and G2P, for all the tests of the runtime."""

import numpy as np
import pytest
import soundfile

import werflow_runtime
from support import read_table

NARROW = {"networks": {"encoder": {"layers": 2, "size": 96, "bottleneck": 32}}}


@pytest.fixture(scope="package")
def run(trained, tmp_path_factory):
    project = trained.copy(tmp_path_factory.mktemp("runtime") / "my project")
    (project / "lm.txt").write_text("\n".join(read_table(project / "data/train/text").values()))
    chain = {
        "model": {"preset": "chain", **NARROW},
        "gmm": {"last": "tri", "decode": False, "pronunciations": True},
        "train": {"epochs": 12, "batch_size": 7, "lr": 0.01},
        "perturb": {"speeds": [1]},
        "lm": {"text": ["lm.txt"], "prune": 0.002},
        "language": "en",
        "runtime": True,
    }
    project.configure(experiments={"chain": chain})
    project.run()
    return project


@pytest.fixture(scope="package")
def export(run):
    return run / "results/chain/export"


@pytest.fixture(scope="package")
def model(export):
    return werflow_runtime.load(export)


@pytest.fixture(scope="package")
def files(run):
    return [run / path for path in read_table(run / "data/test/wav.scp").values()]


@pytest.fixture(scope="package")
def talk(files):
    """Four clips at 8 kHz, each followed by a second and a half of faint hiss."""
    hiss = np.random.default_rng(0).normal(0, 10, 12_000).astype(np.int16)
    clips = [soundfile.read(path, dtype="int16")[0] for path in files[3:7]]
    return np.concatenate([samples for clip in clips for samples in (clip, hiss)])
