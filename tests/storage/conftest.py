import pytest

from storage.loopback import isolate


@pytest.fixture(autouse=True)
def waits(monkeypatch, tmp_path):
    """The pauses between attempts, which are recorded instead of slept."""
    return isolate(monkeypatch, tmp_path)
