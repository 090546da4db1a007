"""Asking why, cleaning up, debugging one job, and Snakemake's own flags."""

import os
import pty
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from support import TIMEOUT, read_table, write_table
from werflow.cli import app


@pytest.fixture
def werflow(monkeypatch):
    """The command, in this process."""

    def call(project, *arguments):
        monkeypatch.chdir(project.folder)
        done = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.output.splitlines()

    return call


def files(project):
    paths = (project / "results").rglob("*")
    return {path: path.read_bytes() for path in paths if path.is_file()}


def test_why_names_the_setting_the_utterances_and_what_follows(project, werflow):
    assert werflow(project, "why") == ["Nothing is stale."]
    project.configure(decode={"beam": 12})
    said = werflow(project, "why")
    assert "decode_chunk (3 jobs): decode.beam: 11 → 12" in said
    assert any(line.startswith("tune_weights (2 jobs): follows ") for line in said)
    assert {line.split()[0] for line in said} == set(project.stale())

    project.configure(decode={"beam": 11})
    audio = read_table(path := project / "data/test/wav.scp")
    first, second, third = list(audio)[:3]
    write_table(path, audio | {first: audio[second], second: audio[third], third: audio[first]})
    assert werflow(project, "why")[0].endswith(": 3 utterances of test")


def test_why_tells_damage_from_change(kaldi_project, werflow):
    (kaldi_project / "results/wer.txt").write_text("0")
    assert werflow(kaldi_project, "why") == ["wer (1 job): its files were deleted or altered"]


def test_going_back_is_free_until_clean_is_told_to_delete(kaldi_project, werflow):
    project, first = kaldi_project, kaldi_project.published()
    assert werflow(project, "clean") == ["The config needs all that is here."]
    project.configure(decode={"beam": 10})
    project.run()
    project.configure(decode={"beam": 11})
    assert set(project.stale()) == {"score", "wer"}
    project.run()
    assert project.published() == first

    before = files(project)
    assert any(
        line.endswith("3 files  results/work/lattices") for line in werflow(project, "clean")
    )
    assert files(project) == before
    assert werflow(project, "clean", "--delete")[-1].startswith("Freed ")
    assert project.published() == first
    assert not project.stale()
    project.configure(score={"penalties": [1]})
    assert set(project.stale()) == {"tune_weights", "score", "wer"}
    project.configure(decode={"beam": 10})
    assert project.stale()["decode_chunk"] == 3


def test_touch_is_refused_where_it_would_mislead(kaldi_project):
    project, before = kaldi_project, files(kaldi_project)
    project.configure(decode={"beam": 10})
    refused = project.run("--touch", check=False)
    assert refused.returncode == 1
    assert "--touch cannot make" in refused.stdout
    assert files(project) == before
    assert project.stale()["decode_chunk"] == 3


def test_a_dry_run_gives_snakemakes_own_reasons(kaldi_project):
    kaldi_project.configure(decode={"beam": 10})
    said = kaldi_project.run("-n").stdout
    assert "reason: Missing output files: results/work/lattices/" in said
    assert "Forced execution" not in said


NET = """\
import torch

class Net(torch.nn.Linear):
    def __init__(self, options, inp_dim):
        super().__init__(inp_dim, 41)
        self.out_dim = 41

    def forward(self, x):
        if self.training and len(x) > 1:
            breakpoint()
        return super().forward(x)
"""


@pytest.mark.slow
def test_debug_stops_at_a_breakpoint_in_a_users_network(kaldi_project):
    project = kaldi_project
    (project / "net.py").write_text(NET)
    encoder = {"type": "custom", "library": "net.py", "class": "Net"}
    project.configure(model={"networks": {"encoder": encoder}}, train={"epochs": 1})
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"p 'width', self.out_dim\nimport sys; sys.breakpointhook = int\nc\n")
    done = subprocess.run(
        [sys.executable, "-m", "werflow", "debug", "train_chunk", "chunk=2", "--cores", "1"],
        cwd=project.folder,
        stdin=terminal,
        capture_output=True,
        text=True,
        timeout=TIMEOUT,
        check=False,
    )
    os.close(keyboard), os.close(terminal)
    assert done.returncode == 0, done.stderr
    assert "(Pdb) ('width', 41)" in done.stdout
    assert [step.at["chunk"] for step in project.stale_steps() if step.rule == "train_chunk"] == [2]
