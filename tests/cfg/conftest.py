from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def sample():
    return Path(__file__).with_name("two_streams.cfg").read_text()


@pytest.fixture
def cfg(tmp_path, sample):
    path = tmp_path / "x.cfg"
    path.write_text(sample)
    return path
