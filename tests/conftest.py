"""Working folders. Those that take a run to make are made once, for all of pytest's workers."""

import fcntl
import os
import shutil
import sys

import pytest

from kaldi_experiment import make_experiment
from support import Project
from tunes import make_project
from werflow.kaldi import install
from werflow.kaldi.programs import Kaldi

# Tests run side by side, a core each.
os.environ["OMP_NUM_THREADS"] = "1"


@pytest.fixture(autouse=True)
def _denormals_back():
    """A step that runs in this process flushes them to zero, which Hypothesis refuses."""
    yield
    if torch := sys.modules.get("torch"):
        torch.set_flush_denormal(False)


def _once(tmp_path_factory, name, make):
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / name
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "results/wer.txt").exists():
            shutil.rmtree(folder, ignore_errors=True)
            make(folder).run()
    return Project(folder)


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A finished run from audio. Read it; never change it."""
    return _once(tmp_path_factory, "from-audio", Project.from_demo)


@pytest.fixture(scope="session")
def trained_from_kaldi(tmp_path_factory, trained):
    """A finished run from a Kaldi experiment. Read it; never change it."""
    return _once(tmp_path_factory, "from-kaldi", lambda folder: make_experiment(trained, folder))


@pytest.fixture
def project(trained, tmp_path):
    """A copy of `trained` to change. The space in its path is meant."""
    return trained.copy(tmp_path / "my project")


@pytest.fixture
def kaldi_project(trained_from_kaldi, tmp_path):
    return trained_from_kaldi.copy(tmp_path / "my project")


@pytest.fixture
def tunes(tmp_path):
    """A tiny working folder in which nothing has run, for tests of the checks."""
    return make_project(tmp_path / "tunes")


@pytest.fixture
def kaldi(tmp_path_factory):
    return Kaldi(install.locate(), tmp_path_factory.mktemp("kaldi"))
