import pytest

from storage.loopback import isolate, kaldi_root


@pytest.fixture(autouse=True)
def waits(monkeypatch, tmp_path):
    """The pauses between attempts, which are recorded instead of slept."""
    return isolate(monkeypatch, tmp_path)


@pytest.fixture(scope="session")
def real_kaldi():
    return kaldi_root()


@pytest.fixture
def installed_kaldi(real_kaldi, monkeypatch):
    monkeypatch.setenv("KALDI_ROOT", real_kaldi)
