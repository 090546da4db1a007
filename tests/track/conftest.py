import json
import shlex
import sys
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from storage.loopback import Repository, installed_kaldi, isolate, real_kaldi  # noqa: F401
from werflow.cli.track import track


class Project(Repository):
    """A repository that holds the toy recogniser, and a tracker of it."""

    toy = ("--command", f"{shlex.quote(sys.executable)} -S toy.py", "--share")

    def __init__(self, folder):
        super().__init__(folder / "repo")
        self.workdir = folder / "work"
        toy = Path(__file__).with_name("toy.py").read_text()
        self.first = self.commit("Start", {"toy.py": toy, "model.txt": "4", "beam.txt": "0"})

    def track(self, *arguments, command=None, url=None):
        app = typer.Typer()
        app.command()(track)
        how = self.toy if command is None else ("--command", command) * bool(command)
        words = [url or self.path, "--workdir", self.workdir, *how, *arguments]
        result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
        self.said = result.output
        return result.exit_code

    @property
    def history(self):
        lines = (self.workdir / "history.jsonl").read_text().splitlines()
        return {record["commit"]: record for record in map(json.loads, lines)}

    @property
    def statuses(self):
        return {commit: record["status"] for commit, record in self.history.items()}

    def log(self, commit):
        return (self.workdir / self.history[commit]["log"]).read_text()

    def steps(self, commit):
        lines = self.log(commit).splitlines()
        return [line[5:].strip() for line in lines if line.startswith("step ")]


@pytest.fixture(autouse=True)
def waits(monkeypatch, tmp_path):
    return isolate(monkeypatch, tmp_path)


@pytest.fixture
def drawn_project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def project(drawn_project, monkeypatch):
    """Without the chart, which takes longer to draw than a toy commit takes to run."""
    monkeypatch.setattr("werflow.tools.track.charts.draw_history", lambda *_: None)
    return drawn_project
