import pytest

from release.folder import HERE, unpack

RELEASES = sorted(archive.parent for archive in HERE.glob("*/folder.tar.xz"))


@pytest.fixture(scope="session", params=RELEASES, ids=lambda release: release.name)
def release(request):
    return request.param


@pytest.fixture
def stored(release, tmp_path):
    """The working folder as the release left it."""
    return unpack(release, tmp_path / "stored")
