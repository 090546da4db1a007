"""Runs on a real Slurm: `scripts/run tests/cluster/with-slurm pytest -m slow tests/cluster`."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from glob import glob
from pathlib import Path

import numpy as np
import psutil
import pytest
import soundfile
from safetensors.numpy import load_file

from support import vouch_for, write_table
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


def details(job):
    said = subprocess.check_output(["scontrol", "show", "job", job["id"]], text=True)
    return dict(re.findall(r"(\w+)=(\S*)", said))


def has_gpu(job):
    return any("gres:gpu" in value for value in details(job).values())


def chunks_trained(project):
    lines = map(json.loads, (project / "results/default/metrics.jsonl").read_text().splitlines())
    return [(line["epoch"], line["chunk"]) for line in lines if "train/loss" in line["metrics"]]


@contextmanager
def started(project, *arguments, target="results/wer.txt"):
    command = [sys.executable, "-m", "werflow", "run", target, *COMMON, *arguments]
    log = project.folder.parent / "terminal"
    with open(log, "w") as output:
        run = subprocess.Popen(command, cwd=project.folder, stdout=output, stderr=output)
    run.said = log.read_text
    try:
        yield run
    finally:
        run.kill()
        run.wait()


def finish(project, *arguments, status=0, **options):
    with started(project, *arguments, **options) as run:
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


MODEL = "results/default/model.safetensors"


def second_rank(run, epoch):
    """The second node's process, as soon as it has met the first's."""
    while True:
        assert run.poll() is None, run.said()
        time.sleep(0.1)
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if (
                    (words := process.cmdline())[2:4] == ["-m", "werflow.training.chunk"]
                    and process.environ()["SLURMD_NODENAME"] == "second-node"
                    and json.loads(Path(words[4]).read_text())["epoch"]["number"] == epoch
                ):
                    while not any(map(is_gloo_s, process.threads())):
                        time.sleep(0.002)
                    return process


def is_gloo_s(thread):
    return "pt_gloo" in Path(f"/proc/{thread.id}/comm").read_text()


def test_two_nodes_train_one_model_and_resume_after_a_rank_is_killed(kaldi_project, tmp_path):
    alone = kaldi_project
    alone.configure(
        datasets={"train": {"chunks": 1}},
        model={"networks": {"encoder": {"layers": 1, "size": 16, "dropout": 0}}},
        train={"epochs": 2, "batch_size": 2048, "halving_factor": 1},
    )
    alone.run(target=MODEL)
    project = alone.copy(tmp_path / "cluster")
    project.configure(train={"nodes": 2})
    one_host = project.copy(tmp_path / "one-host")
    one_host.run(target=MODEL)

    with started(project, *SLURM, target=MODEL) as run:
        second_rank(run, epoch=2).kill()
        assert run.wait(TIMEOUT) == 0, run.said()

    assert "rank 1 of 2: it was killed" in run.said()
    jobs = [job for job in submissions(project) if job["rule"] == "train_chunk"]
    assert [job["state"] for job in jobs] == ["COMPLETED", "FAILED", "COMPLETED"]
    for job in map(details, jobs):
        assert (job["NumNodes"], job["TresPerNode"]) == ("2", "gres:gpu:1")
    assert (project / MODEL).read_bytes() == (one_host / MODEL).read_bytes()
    ours, theirs = load_file(project / MODEL), load_file(alone / MODEL)
    print("largest difference:", max(abs(ours[k] - theirs[k]).max() for k in theirs))
    for name, weights in theirs.items():
        np.testing.assert_allclose(ours[name], weights, atol=1e-4, rtol=1e-3)


def test_several_gpus_are_asked_of_one_node_within_the_partition_s_limits(kaldi_project):
    project = kaldi_project
    train = {"epochs": 1, "devices": 2, "batch_size": 8192}
    # With a new seed init_model runs, which wants 20 minutes.
    project.configure(datasets={"train": {"chunks": 2}}, train=train, seed=7)
    finish(project, *SLURM, "--default-resources=slurm_partition=short", target=MODEL)
    jobs = [details(job) for job in submissions(project) if job["rule"] == "train_chunk"]
    wanted = {"NumNodes": "1", "TresPerJob": "gres:gpu:2", "MinMemoryNode": "2000M"}
    assert [job | wanted for job in jobs] == jobs
    assert chunks_trained(project)[-2:] == [(1, 1), (1, 2)]
    assert {details(job)["TimeLimit"] for job in submissions(project)} == {"00:11:00", "00:12:00"}


def write_long_corpus(folder, hours, speakers=240):
    """Each speaker reads the same quiet hour over and over, in utterances of a minute."""
    folder.mkdir()
    soundfile.write(folder / "hour.flac", np.zeros(3600 * 8000, np.int16), 8000)
    keys = {
        f"{hour:03}-{minute:02}": (hour, minute) for hour in range(hours) for minute in range(60)
    }
    write_table(folder / "wav.scp", {f"{n:03}": folder / "hour.flac" for n in range(hours)})
    write_table(
        folder / "segments", {k: f"{h:03} {60 * m} {60 * m + 60}" for k, (h, m) in keys.items()}
    )
    write_table(folder / "utt2spk", {k: hour % speakers for k, (hour, _) in keys.items()})
    write_table(folder / "text", dict.fromkeys(keys, "please try again"))


def test_a_dry_run_at_960_hours_stays_within_the_partition_s_day(project):
    write_long_corpus(project / "long", 960)
    config = project.config | {"gmm": {"last": "sat"}, "train": {"epochs": 1}}
    project.write_config(config | {"datasets": config["datasets"] | {"train": "long"}})
    shown = project.werflow("run", "-n", "results/wer.txt", "--profile", "slurm").stdout
    asked = re.findall(r"rule (\w+):\n(?:    .*\n)*?    resources: .*runtime=(\d+)", shown)
    longest = dict(sorted((rule, int(minutes)) for rule, minutes in asked))
    print(len(asked), longest)
    assert max(longest.values()) < 24 * 60  # and so none was cut to fit
    assert (
        longest["train_mono"] < longest["train_tri"] < longest["train_lda"] < longest["train_sat"]
    )
