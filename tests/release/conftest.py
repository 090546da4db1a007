import pytest

from release.folder import RELEASES, unpack


@pytest.fixture(scope="session", params=RELEASES, ids=lambda release: release.name)
def release(request):
    return request.param


@pytest.fixture
def stored(release, tmp_path):
    """The working folder as the release left it."""
    return unpack(release, tmp_path / "stored")
