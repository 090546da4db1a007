import shutil

import pytest

from storage.loopback import Repository, files_holding, serving
from werflow.common.errors import WerflowError
from werflow.remote.storage import checkout


@pytest.fixture
def models(tmp_path):
    return Repository(tmp_path / "models")


def test_a_branch_moves_and_a_commit_stays_even_offline(models, tmp_path):
    url, folder = str(models.path), tmp_path / "extra"
    first = models.commit("one", {"net.py": "1", "gone.py": ""})
    assert checkout(url, "main", folder) == first
    (models.path / "gone.py").unlink()
    second = models.commit("two", {"net.py": "2"})
    assert checkout(url, "main", folder) == second
    assert [path.read_text() for path in folder.glob("*.py")] == ["2"]
    shutil.rmtree(models.path)
    assert checkout(url, first, folder) == first
    assert (folder / "net.py").read_text() == "1"


def test_an_unknown_ref_lists_the_branches_and_keeps_the_tree(models, tmp_path):
    models.commit("one", {"net.py": "1"})
    models.git("tag", "-am", "release", "v1")
    checkout(models.path.as_uri(), "v1", tmp_path / "extra")
    with pytest.raises(WerflowError, match=r"no branch, tag or commit 'master'.*: main"):
        checkout(models.path.as_uri(), "master", tmp_path / "extra")
    assert (tmp_path / "extra/net.py").read_text() == "1"


def test_submodules_come_too(models, tmp_path):
    (tmp_path / "gitconfig").write_text('[protocol "file"]\nallow = always\n')
    Repository(tmp_path / "cells").commit("cell", {"cell.py": "gru"})
    models.git("submodule", "-q", "add", "../cells")
    models.commit("one")
    checkout(str(models.path), "main", tmp_path / "extra")
    assert (tmp_path / "extra/cells/cell.py").read_text() == "gru"


def test_neither_a_hooks_variables_nor_a_killed_git_get_in_the_way(models, tmp_path, monkeypatch):
    models.commit("one")
    checkout(str(models.path), "main", tmp_path / "extra")
    head = models.commit("two")
    next(tmp_path.glob("cache/*/*/mirror.git/refs/heads")).joinpath("main.lock").touch()
    monkeypatch.setenv("GIT_DIR", str(models.path / ".git"))
    assert checkout(str(models.path), "main", tmp_path / "extra") == head
    assert models.git("branch", "--show-current") == "main"


def test_a_login_is_used_but_neither_shown_nor_stored(models, tmp_path):
    saved = tmp_path / "saved"
    (tmp_path / "gitconfig").write_text(f"[credential]\nhelper = store --file {saved}\n")
    head = models.commit("one")
    with serving(models.behind_login("Basic bWU6aHVudGVyMg==")) as base:
        url = base.replace("://", "://me:hunter2@") + "/repo.git"
        with pytest.raises(WerflowError, match="Authentication failed") as caught:
            checkout(url.replace("me:", "you:"), "main", tmp_path / "extra")
        assert checkout(url, "main", tmp_path / "extra") == head
    assert "hunter2" not in str(caught.value)
    assert files_holding("hunter2", tmp_path) == []
