"""The tracker on the workflow itself, with real speech."""

import json
import re
import shutil
import socket

import pytest


@pytest.fixture
def team(project, kaldi_project, installed_kaldi):
    """The experiment as a repository. Its results spare the first commit its training."""
    left_out = shutil.ignore_patterns("results", ".snakemake")
    shutil.copytree(kaldi_project.folder, project.path, ignore=left_out, dirs_exist_ok=True)
    shutil.copytree(kaldi_project / "results", project.workdir / ".track/results")
    return project


def rules_run(team, commit):
    stats = team.log(commit).partition("Job stats:")[2].partition("total")[0]
    return set(re.findall(r"^(\w+) +\d+$", stats, re.M))


def test_a_docs_a_harmful_and_a_broken_commit(team, kaldi_project):
    def change(subject, **changes):
        kaldi_project.configure(**changes)
        config = (kaldi_project / "config/config.yaml").read_text()
        return team.commit(subject, {"config/config.yaml": config})

    first = team.commit("Add the experiment")
    assert team.track("--cores", 1, command="") == 0
    docs = team.commit("Explain it", {"README.md": "Telephone prompts."})
    harmful = change("Hardly listen", decode={"acoustic_scale": 0.002, "beam": 12})
    broken = change("Misspell a key", train={"epoch": 3})
    assert team.track("--cores", 1, command="") == 3

    measured, history = [first, docs, harmful], team.history
    assert list(history) == [*measured, broken]
    assert list(team.statuses.values()) == ["ok", "ok", "regression", "failed"]
    assert rules_run(team, docs) == {"wer", "charts"}
    assert rules_run(team, harmful) == {"decode_chunk", "tune_weights", "score", "wer", "charts"}
    assert "Did you mean 'epochs'?" in team.log(broken)
    assert not history[broken]["results"]

    wers = {c: {s["name"]: s["wer"] for s in history[c]["results"]} for c in measured}
    assert wers[docs] == wers[first]
    assert wers[first]["default/test"] == pytest.approx(kaldi_project.result()["wer"], abs=0.01)
    assert history[harmful]["baseline"] == docs
    worse = {each["name"] for each in history[harmful]["changes"] if each["interval"][0] > 0}
    assert worse == {"default/dev", "default/test"}
    for commit in measured:
        chart = f"commits/{commit[:12]}/charts/learning.png"
        assert chart in history[commit]["charts"]
        assert (team.workdir / chart).read_bytes().startswith(b"\x89PNG")
        assert history[commit]["provenance"]["git"] == {"commit": commit, "dirty": False}
    provenance = history[harmful]["provenance"]
    assert provenance["experiments"]["default"]["config"]["decode"]["beam"] == 12
    assert re.match(r"\d+\.\d", provenance["versions"]["kaldi"])
    assert provenance["hardware"]["cpu"]
    assert json.dumps(socket.gethostname()) not in json.dumps(provenance)
