"""A commit's tree and process: old results, linked data, kills and checkpoints."""

import os
import subprocess
import sys
import time

import psutil
import pytest
from matplotlib.image import imread

from werflow.common.errors import WerflowError
from werflow.monitor import GpuSample, SystemSample
from werflow.monitor.samples import append_rows


@pytest.mark.parametrize("share", ["--share", "--no-share"])
def test_an_old_or_committed_wer_is_never_credited_to_new_code(project, share):
    project.track()
    silent = project.commit("Silent")
    assert project.track(share, command="true") == 4
    committed = project.commit("Commit a result", {"results/wer.txt": "%WER 1.0\n"})
    assert project.track(share, command="git diff --quiet") == 4
    for commit in (silent, committed):
        assert "no %WER line" in project.history[commit]["error"]


def test_a_custom_command_starts_afresh(project):
    command = "mkdir -p results; cp -n model.txt results/model; echo %WER $(cat results/model)"
    project.track(command=command)
    second = project.commit("Better", {"model.txt": "2"})
    project.track(command=command)
    assert project.history[second]["results"][0]["wer"] == 2


def test_old_hypotheses_cannot_vouch_for_a_new_wer(project):
    project.track()
    worse = project.commit("Worse")
    assert project.track("--share", command="echo '%WER 50.00 [ 40 / 80 ] default/test'") == 3
    (change,) = project.history[worse]["changes"]
    assert (change["delta"], change["interval"], change["margin"]) == (45, None, 0.5)


@pytest.mark.parametrize(
    ("files", "runner"), [({"Snakefile": ""}, "snakemake"), ({}, "werflow run")]
)
def test_the_default_command(project, tmp_path, monkeypatch, files, runner):
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\necho "$@"; exec "{sys.executable}" -S toy.py\n')
    python.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(python))
    for expected in (["train", "decode"], []):
        head = project.commit("Workflow", files)
        assert project.track("--cores", 3, command="") == 0
        targets = "results/wer.txt results/charts/wer.png"
        assert project.log(head).startswith(f"-m {runner} --cores 3 {targets}\n")
        assert project.steps(head) == expected


def test_linked_data_is_read_and_kept_and_leaves_the_tree_clean(project, tmp_path):
    (tmp_path / "corpus").mkdir()
    (tmp_path / "corpus/wer").write_text("%WER 7.5")
    command = 'cp "my data/an4/wer" out && test -z "$(git status --porcelain)"'
    link = f"my data/an4={tmp_path / 'corpus'}"
    assert project.track("--link", link, "--wer-file", "out", command=command) == 0
    assert project.history[project.first]["results"][0]["wer"] == 7.5
    assert (tmp_path / "corpus/wer").exists()


def test_a_committed_link_does_not_make_the_tracker_delete_outside_the_tree(project, tmp_path):
    (tmp_path / "wer.txt").write_text("%WER 1")
    (project.path / "results").symlink_to(tmp_path)
    (project.path / "exp").symlink_to(tmp_path)
    project.commit("Links")
    assert project.track("--wer-file", "exp/wer.txt", command="true") == 4
    assert (tmp_path / "wer.txt").exists()


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_dead(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_kill_leaves_no_lock_or_process_and_the_commit_resumes(project, tmp_path, monkeypatch):
    marker, checkpoint = tmp_path / "pid", tmp_path / "start.safetensors"
    checkpoint.write_text("weights")
    program = "import typer; from werflow.cli.track import track; typer.run(track)"
    arguments = [project.path, "--workdir", project.workdir, *project.toy, "--restore", checkpoint]
    environment = os.environ | {"TOY_HANG": str(marker)}
    with subprocess.Popen([sys.executable, "-c", program, *arguments], env=environment) as tracker:
        try:
            eventually(lambda: marker.exists() and marker.read_text())
            with monkeypatch.context() as patch:
                patch.setattr("werflow.tools.track.workdir.LOCK_PATIENCE", 0)
                with pytest.raises(WerflowError, match="another tracker"):
                    project.track()
            eventually(lambda: next(project.workdir.glob("commits/*/log.txt")).read_text())
        finally:
            tracker.kill()
    eventually(lambda: is_dead(int(marker.read_text())))
    # What the killed monitor would have left after 100 s at 360 W.
    monitor = next(project.workdir.glob("commits/*")) / "monitor"
    labels = [(float(second), "m", "n", ()) for second in range(0, 101, 10)]
    append_rows(monitor / "system-m.csv", [SystemSample(*row, 50.0) for row in labels])
    append_rows(monitor / "gpu-m.csv", [GpuSample(*row, 0, power_watts=360.0) for row in labels])

    later = project.commit("Pushed meanwhile", {"beam.txt": "1"})
    assert project.track() == 0
    assert project.steps(project.first) == [f"train {checkpoint}", f"decode {checkpoint}"]
    assert project.steps(later) == ["decode"]
    record = project.history[project.first]
    assert record["seconds"] > 100
    assert record["energy_joules"] >= 36_000
    assert imread(project.workdir / record["charts"][-1]).std() > 0


def test_a_checkpoint_is_restored_once_however_often_it_is_given(project, tmp_path):
    checkpoint = tmp_path / "start.safetensors"
    checkpoint.write_text("weights")
    project.track()
    commits = [project.commit("Two", {"beam.txt": "1"}), project.commit("3", {"beam.txt": "0"})]
    project.track("--restore", checkpoint)
    commits.append(project.commit("Four", {"beam.txt": "1"}))
    project.track("--restore", checkpoint)
    assert list(map(project.steps, commits)) == [[f"decode {checkpoint}"], ["decode"], ["decode"]]


def test_a_commit_that_hangs_is_stopped_with_its_children(project, tmp_path):
    command = f"(trap '' TERM; exec sleep 60) & echo $! > {tmp_path}/pid; wait"
    assert project.track("--timeout", 0.5, command=command) == 4
    assert "stopped after 0.5 s" in project.said
    eventually(lambda: is_dead(int((tmp_path / "pid").read_text())))
