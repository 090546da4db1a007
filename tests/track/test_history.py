"""Which commits run, what they redo, and how they are judged."""

import pytest
from matplotlib.image import imread

from werflow.common.errors import WerflowError


def test_docs_beam_harmful_and_broken_commits(drawn_project):
    project = drawn_project
    base = project.commit("Only the head runs at first")
    assert project.track() == 0
    docs = project.commit("Explain <script>", {"README.md": "words"})
    beam = project.commit("Narrow the beam", {"beam.txt": "1"})
    harmful = project.commit("Shrink the model", {"model.txt": "20"})
    broken = project.commit("Break it", {"beam.txt": "wide"})
    mended = project.commit("Mend it", {"beam.txt": "1"})

    assert project.track() == 3
    history = project.history
    assert list(history) == [base, docs, beam, harmful, broken, mended]
    assert list(project.statuses.values()) == ["ok", "ok", "ok", "regression", "failed", "ok"]
    both = ["train", "decode"]
    assert [project.steps(commit) for commit in history] == [both, [], ["decode"], both, [], []]
    rates = [[score["wer"] for score in record["results"]] for record in history.values()]
    assert rates == [[5.0], [5.0], [6.25], [26.25], [], [26.25]]
    low, high = history[harmful]["results"][0]["interval"]
    assert 15 < low < 26.25 < high < 40
    assert history[harmful]["changes"][0]["delta"] == 20
    assert history[harmful]["provenance"] == {"model": "20"}
    assert (project.workdir / history[harmful]["charts"][0]).read_text() == "20"
    assert (history[mended]["baseline"], history[mended]["skipped"]) == (harmful, 1)
    assert history[broken]["charts"] == []
    assert "ValueError" in project.log(broken)
    assert f'regression: {harmful:.8} "Shrink the model"\n' in project.said

    page = (project.workdir / "history.html").read_text()
    assert "Explain &lt;script&gt;" in page
    assert page.count('class="regression"') == 1
    assert imread(project.workdir / "history.png").std() > 0
    assert project.track() == 0
    assert (project.said, project.history) == ("Nothing new on 'main'.\n", history)


def test_a_failure_alone_has_its_own_status_and_sha_runs_it_again(project):
    assert project.track(command="exit 7") == 4
    assert project.history[project.first]["error"] == "the command exited with status 7"
    assert project.track() == 0
    assert project.statuses == {project.first: "failed"}
    assert project.track("--sha", project.first[:7]) == 0
    assert project.statuses == {project.first: "ok"}


def test_merges_only_follows_first_parents(project):
    project.track("--merges-only")
    project.git("switch", "-qc", "topic")
    project.commit("Side work", {"model.txt": "20"})
    project.git("switch", "-q", "main")
    project.commit("Direct")
    project.git("merge", "-q", "--no-ff", "-m", "Merge", "topic")
    merge = project.git("rev-parse", "HEAD")
    project.commit("Direct again")
    assert project.track("--merges-only") == 3
    assert project.statuses == {project.first: "ok", merge: "regression"}
    assert "--bisect tells which" in project.said


def skip_to_head(project, *models):
    commits = [project.commit(f"Model {model}", {"model.txt": str(model)}) for model in models]
    assert project.track("--sha", f"{commits[-1]},{project.first}") == 3
    return commits


def test_bisect_blames_one_commit_and_runs_few(project):
    commits = skip_to_head(project, 4, 4, 4, 4, 20, 20, 20, 20)
    assert project.track("--bisect") == 3
    assert [c for c, status in project.statuses.items() if status != "ok"] == [commits[4]]
    assert f'first bad commit: {commits[4]:.8} "Model 20"\n' in project.said
    assert len(project.history) == 2 + 3
    assert project.track("--bisect") == 0


def test_bisect_steps_over_a_broken_commit_and_finds_a_second_regression(project):
    commits = skip_to_head(project, 4, "broken", 15, 15, 30, 30)
    assert project.track("--bisect") == 3
    assert {c for c, r in project.history.items() if r["bisected"]} == {commits[2], commits[4]}
    assert '"Model 15", or one of the 1 before it that have no result\n' in project.said


def test_bisect_does_not_lose_a_slow_drift(project):
    commits = skip_to_head(project, 6, 9, 11)
    assert project.track("--bisect") == 3
    assert [c for c, status in project.statuses.items() if status != "ok"] == [commits[1]]
    assert project.history[commits[1]]["baseline"] == project.first


def test_a_force_push_is_reported_once_and_its_commits_are_run(project):
    project.track()
    dropped = project.commit("Soon gone", {"model.txt": "3"})
    project.track()
    project.git("reset", "-q", "--hard", project.first)
    new = [project.commit("Rewritten"), project.commit("More")]
    assert project.track() == 0
    assert f"force-push: {dropped:.8}" in project.said
    assert list(project.history) == [project.first, dropped, *new]
    assert project.history[new[0]]["baseline"] == project.first
    assert project.history[new[1]]["force_pushed_from"] == dropped
    assert dropped in (project.workdir / "history.html").read_text().split("not on the branch")[1]
    project.track()
    assert "force-push" not in project.said


def test_a_force_push_cannot_hide_a_regression(project):
    project.track()
    (project.path / "model.txt").write_text("20")
    project.git("commit", "-qa", "--amend", "--no-edit")
    assert project.track() == 3
    amended = project.history[project.git("rev-parse", "HEAD")]
    assert (amended["baseline"], amended["changes"][0]["delta"]) == (project.first, 20)


def test_without_hypotheses_the_margin_decides(project):
    command = "echo %WER 99; echo %WER $(cat model.txt)"
    exits = []
    for wer in ("4.1", "4.4", "4.8"):
        last = project.commit(wer, {"model.txt": wer})
        exits.append(project.track("--margin", "0.3", command=command))
    assert exits == [0, 0, 3]
    assert project.history[last]["changes"] == [
        {"name": "WER", "delta": 0.4, "regression": True, "interval": None, "margin": 0.3}
    ]


def test_other_references_are_not_paired(project):
    project.track()
    toy = (
        (project.path / "toy.py")
        .read_text()
        .replace("ref a b", "ref a c")
        .replace("p a b", "p a c")
    )
    changed = project.commit("Another test set", {"toy.py": toy})
    assert project.track() == 0
    assert project.history[changed]["changes"][0]["margin"] == 0.5


def test_without_hypotheses_the_interval_comes_from_wer_json(project):
    row = '{"experiment": "a", "set": "test", "interval": [4, 6]}'
    project.commit(
        "Details", {"wer.json": f'{{"format": 1, "provenance": {{}}, "results": [{row}]}}'}
    )
    project.track(command="mkdir results; cp wer.json results; echo %WER 5 a/test")
    (record,) = project.history.values()
    assert record["results"][0]["interval"] == [4, 6]


def test_a_damaged_history_is_named_and_kept(project):
    project.track()
    path = project.workdir / "history.jsonl"
    path.write_text(text := path.read_text() + '{"format": 2}\n')
    with pytest.raises(WerflowError, match=r"history\.jsonl:2: damaged, or from a newer"):
        project.track()
    assert path.read_text() == text


def test_a_folder_tracks_one_branch(project):
    project.track()
    project.git("branch", "other")
    with pytest.raises(WerflowError, match="its own --workdir"):
        project.track("--branch", "other")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("--branch master", "no branch, tag or commit 'master'. Its branches include: main"),
        ("--sha 1234567", "no branch, tag or commit '1234567'"),
        ("--sha ,", "--sha is empty"),
        ("--margin -1", "zero or more"),
        ("--link data=/no/such", "/no/such does not exist"),
        ("--link ../data=.", "inside the repository"),
        ("--link exp=. --wer-file exp/wer", "cannot lie in linked data"),
        ("--restore /no/such", "give a checkpoint file"),
        ("--github a/b", "needs a token"),
    ],
)
def test_bad_arguments_run_nothing(project, arguments, complaint):
    with pytest.raises(WerflowError, match=complaint):
        project.track(*arguments.split())
    assert not (project.workdir / "commits").exists()
