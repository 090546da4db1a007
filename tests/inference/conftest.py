import shutil
import tempfile

import pytest


@pytest.fixture(scope="session")
def export(trained, tmp_path_factory):
    """The export of `trained`, moved away from a working folder that no longer exists."""
    base = tmp_path_factory.mktemp("export")
    project = trained.copy(base / "project")
    project.run(target="results/default/export/settings.json")
    shutil.move(project / "results/default/export", base / "my model")
    shutil.rmtree(project.folder)
    return base / "my model"


@pytest.fixture(scope="session")
def model(export, tmp_path_factory):
    """A copy of it, with the search that the workflow had."""
    return shutil.copytree(export, tmp_path_factory.mktemp("model") / "my model")


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """Where temporary files go."""
    (folder := tmp_path / "temporary files").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder
