from werflow.scoring.circumstances import commit


def test_only_a_change_to_a_tracked_file_other_than_a_result_is_dirty(project, monkeypatch):
    head = project.commit("Publish", {"asr/results/wer.txt": "%WER 9"})
    monkeypatch.chdir(project.path / "asr")
    for name in ("results/wer.txt", "run.log"):
        (project.path / "asr" / name).write_text("new")
    assert commit() == {"commit": head, "dirty": False}
    (project.path / "model.txt").write_text("5")
    assert commit() == {"commit": head, "dirty": True}


def test_there_is_no_commit_outside_a_repository_or_without_git(project, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    monkeypatch.chdir(tmp_path)
    assert commit() is None
    monkeypatch.chdir(project.path)
    monkeypatch.setenv("PATH", "")
    assert commit() is None
