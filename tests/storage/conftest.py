import pytest

from storage.loopback import installed_kaldi, isolate, real_kaldi  # noqa: F401


@pytest.fixture(autouse=True)
def waits(monkeypatch, tmp_path):
    """The pauses between attempts, which are recorded instead of slept."""
    return isolate(monkeypatch, tmp_path)
