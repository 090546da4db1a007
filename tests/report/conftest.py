import pytest

from report.synthetic import Folder


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)
