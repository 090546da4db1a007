"""Runs on a real Slurm: `scripts/run tests/cluster/with-slurm pytest -m slow tests/cluster`."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from glob import glob
from pathlib import Path

import psutil
import pytest

from support import vouch_for
from werflow.monitor import read_samples

pytestmark = pytest.mark.skipif(
    not os.environ.get("WERFLOW_TEST_SLURM"), reason="needs the Slurm of tests/cluster/with-slurm"
)

TIMEOUT = 900
# One thread, as the local run had: the bytes depend on their number.
COMMON = ["--max-threads=1", "--seconds-between-status-checks=1", "--latency-wait=5"]
SLURM = [
    "--profile=slurm",
    "--slurm-status-command=squeue",
    "--slurm-init-seconds-before-status-checks=1",
]
SBATCH = (
    "sbatch --parsable -c {threads} --mem {resources.mem_mb} -t {resources.runtime} "
    "--gres gpu:{resources.gpu} --comment rule_{rule}_wildcards_ -o .snakemake/%j.log"
)
GENERIC = ["--profile", "cluster-generic", "--cluster-generic-submit-cmd", SBATCH]


def submissions(project):
    """In order. `rule` is read from the comment that the executor gives a job."""
    fields = {"id": "%i", "state": "%T", "comment": "%k", "memory": "%m", "time": "%l", "at": "%Z"}
    command = ["squeue", "--noheader", "--states=all", "--sort=i", "-o", "|".join(fields.values())]
    lines = subprocess.check_output(command, text=True).splitlines()
    jobs = [dict(zip(fields, line.split("|"), strict=True)) for line in lines]
    return [
        job | {"rule": job["comment"].removeprefix("rule_").partition("_wildcards_")[0]}
        for job in jobs
        if Path(job["at"]) == project.folder
    ]


def has_gpu(job):
    return "gres:gpu" in subprocess.check_output(["scontrol", "show", "job", job["id"]], text=True)


def chunks_trained(project):
    lines = map(json.loads, (project / "results/default/metrics.jsonl").read_text().splitlines())
    return [(line["epoch"], line["chunk"]) for line in lines if "train/loss" in line["metrics"]]


@contextmanager
def started(project, *arguments):
    command = [sys.executable, "-m", "werflow", "run", "results/wer.txt", *COMMON, *arguments]
    log = project.folder.parent / "terminal"
    with open(log, "w") as output:
        run = subprocess.Popen(command, cwd=project.folder, stdout=output, stderr=output)
    run.said = log.read_text
    try:
        yield run
    finally:
        run.kill()
        run.wait()


def finish(project, *arguments, status=0):
    with started(project, *arguments) as run:
        assert run.wait(TIMEOUT) == status, run.said()
    return run.said()


def first_submission(project, run):
    while not (jobs := submissions(project)):
        assert run.poll() is None, run.said()
        time.sleep(0.2)
    return jobs[0]


def freeze_training(project, run, epoch, chunk):
    """Stop the process that trains, in the midst of that chunk."""
    deadline = time.monotonic() + TIMEOUT
    while not glob(
        f"results/work/.running/train_chunk*{epoch} chunk={chunk}", root_dir=project.folder
    ):
        assert run.poll() is None, run.said()
        assert time.monotonic() < deadline, run.said()
        time.sleep(0.005)
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            words = " ".join(process.cmdline()[2:])
            ours = words.startswith("-m werflow.engine.cold") and "train_chunk" in words
            if ours and Path(process.cwd()) == project.folder:
                process.suspend()
                return process
    raise AssertionError("the chunk was over too soon")


def test_slurm_gives_the_local_results_despite_scancel_and_an_edited_config(trained, tmp_path):
    local = trained.copy(tmp_path / "local", results=False)
    # The executor takes 12 s to notice that a job is over, so few jobs wait for each other.
    local.configure(
        datasets={"test": {"chunks": 1}},
        gmm={"decode": False},
        train={"epochs": 2, "halving_factor": 1},
    )
    project = local.copy(tmp_path / "cluster")
    local.run()
    with started(project, *SLURM) as run:
        freeze_training(project, run, epoch=2, chunk=2)
        (project / "config/config.yaml").write_text("datasets: [half written")
        cancelled = [job for job in submissions(project) if job["rule"] == "train_chunk"][-1]
        subprocess.run(["scancel", cancelled["id"]], check=True)
        assert run.wait(TIMEOUT) == 0, run.said()

    assert project.published() == local.published()
    assert chunks_trained(project) == [(1, 1), (1, 2), (2, 1), (2, 2)]
    assert not list((project / "results/work/training").glob("*"))
    assert f"Job {cancelled['id']} failed on the cluster: train_chunk" in run.said()
    assert "epoch 2/2 | train loss" in run.said()

    jobs = submissions(project)
    rules = [job["rule"] for job in jobs]
    assert (rules.count("train_chunk"), rules.count("features")) == (2 + 1, 4)
    assert not {"statistics", "keep_checkpoint", "select_model", "wer"} & set(rules)
    with_gpu = {job["rule"] for job in jobs if has_gpu(job)}
    assert with_gpu == {"train_chunk", "validate", "forward_chunk"}
    _, first, retry = (job for job in jobs if job["rule"] == "train_chunk")
    for asked in ("memory", "time"):
        once, again = (int(job[asked].rstrip("M").partition(":")[0]) for job in (first, retry))
        assert again == 2 * once

    samples = read_samples(project / "results/monitor").system
    assert {step.split()[0] for row in samples for step in row.steps} == set(rules)
    files = [path for path in (project / "results").rglob("*") if path.is_file()]
    assert not [path for path in files if socket.gethostname().encode() in path.read_bytes()]
    project.write_config(local.config)
    assert not project.stale()


def test_a_new_run_ends_the_job_of_a_killed_one_and_resumes_its_epoch(project):
    expected, earlier = project.published(), chunks_trained(project)
    project.discard("checkpoints/epoch3.chunk2.safetensors", "checkpoints/best.safetensors")
    (project / "results/default/model.safetensors").unlink()
    with started(project, *GENERIC) as run:
        orphan = freeze_training(project, run, epoch=3, chunk=2)

    said = finish(project, *GENERIC)
    assert not orphan.is_running()
    assert "failed" not in said
    assert project.published() == expected
    assert chunks_trained(project) == [*earlier, (3, 1), (3, 2)]
    assert [job["state"] for job in submissions(project)][:1] == ["FAILED"]


def test_the_generic_profile_retries_a_job_that_was_cancelled_in_the_queue(project):
    expected = project.published()
    (project / "results/default/decode/test/hyp.txt").unlink()
    held_once = SBATCH + " $(mkdir held 2>/dev/null && echo --hold)"
    with started(project, *GENERIC, "--cluster-generic-submit-cmd", held_once) as run:
        job = first_submission(project, run)
        subprocess.run(["scancel", job["id"]], check=True)
        assert run.wait(TIMEOUT) == 0, run.said()
    assert f"Job {job['id']} failed on the cluster: score system=default set=test" in run.said()
    assert project.published() == expected


def test_ctrl_c_cancels_the_generic_profiles_jobs(project):
    (project / "results/default/decode/test/hyp.txt").unlink()
    held = ["--cluster-generic-submit-cmd", f"{SBATCH} --hold"]
    # The executor forgets a job while it asks for its status, so it is not to ask meanwhile.
    with started(project, *GENERIC, *held, "--seconds-between-status-checks=10") as run:
        first_submission(project, run)
        time.sleep(1)
        run.send_signal(signal.SIGINT)
        assert run.wait(TIMEOUT) != 0
    assert [job["state"] for job in submissions(project)] == ["CANCELLED"]


def test_refusals_and_errors_reach_the_terminal(project):
    (project / "results/default/decode/test/hyp.txt").unlink()
    once = [*SLURM, "--retries=0"]
    said = finish(project, *once, "--set-resources=score:mem_mb=99000", status=1)
    assert "Memory specification can not be satisfied" in said

    vouch_for(project, project / project.work("weights/posteriors.json"), b"?")
    said = finish(project, *once, status=1)
    assert "Error in step score system=default set=test: " in said
    assert "Log: results/work/logs/score/default/test.log" in said
