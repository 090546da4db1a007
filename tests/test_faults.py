"""A run that is killed, starved or misled fails clearly, leaves nothing behind, and resumes."""

import glob
import os
import signal
import subprocess
import sys
import time
from contextlib import chdir, contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from support import SNAKEMAKE, TIMEOUT, overwrite, vouch_for
from werflow.common import tensors
from werflow.common.errors import WerflowError
from werflow.engine.session import take_lock
from werflow.kaldi import install
from werflow.training.statistics import check_aligned
from werflow.training.store import Index

CHECKPOINTS = "results/work/checkpoints"


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return result


def working_in(project):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if Path(process.cwd()) == project.folder.resolve():
                found.append(process)
    return found


def forget_training(project):
    for path in [*(project / CHECKPOINTS).iterdir(), project / "results/default/model.safetensors"]:
        path.unlink()


@contextmanager
def running(project, until):
    """A run, from the moment that the step named `until` has begun."""
    command = [*SNAKEMAKE, "results/wer.txt", "--cores", "1"]
    with open(project.folder.parent / "output", "w") as output:
        run = subprocess.Popen(command, cwd=project.folder, stderr=output, start_new_session=True)
    try:
        marks = f"results/work/.running/{until}"
        wait_until(lambda: run.poll() is not None or glob.glob(marks, root_dir=project.folder))
        assert run.poll() is None, (project.folder.parent / "output").read_text()
        yield run
        run.wait(TIMEOUT)
    finally:
        run.kill()
        run.wait()
    wait_until(lambda: not working_in(project))


def kill_worker(run):
    for child in psutil.Process(run.pid).children(recursive=True):
        with suppress(psutil.Error):
            if "werflow.engine.worker" in child.cmdline():
                child.kill()


def test_blow_after_blow_ends_in_the_same_bytes(kaldi_project):
    project, undisturbed = kaldi_project, kaldi_project.published()
    forget_training(project)
    blows = [
        ("epoch=1 chunk=2", lambda run: run.kill()),
        ("epoch=2 chunk=1", lambda run: os.killpg(run.pid, signal.SIGINT)),
        ("epoch=2 chunk=2", kill_worker),
        ("epoch=3 chunk=1", lambda run: os.killpg(run.pid, signal.SIGKILL)),
    ]
    for finished, (chunk, blow) in enumerate(blows, 1):
        with running(project, f"train_chunk*{chunk}") as run:
            blow(run)
        assert run.returncode != 0
        assert not (project / "results/wer.txt").exists()
        assert project.stale()["train_chunk"] <= 6 - finished
    project.run()
    assert project.published() == undisturbed
    assert not list((project / "results").rglob("*.part"))


def test_a_second_run_is_refused_and_kaldis_programs_end_with_the_first(project):
    project.configure(gmm={"mono": {"iterations": 200}})
    with running(project, "train_mono*") as run:
        os.kill(run.pid, signal.SIGSTOP)  # so that it holds the lock for as long as we need
        second = project.run(check=False)
        run.kill()
    assert second.returncode == 1
    assert "Another run is working in this folder" in second.stdout


def test_a_run_that_waited_for_the_lock_sees_what_the_first_left(kaldi_project):
    project, wer = kaldi_project, kaldi_project / "results/wer.txt"
    right = wer.read_text()
    with chdir(project.folder):
        lock = take_lock()
    with subprocess.Popen([*SNAKEMAKE, "results/wer.txt", "-c1"], cwd=project.folder) as second:
        opened = psutil.Process(second.pid).open_files
        wait_until(lambda: any(file.path.endswith("work/.lock") for file in opened()))
        wer.write_text("another config's\n")
        os.close(lock)
    assert second.returncode == 0
    assert wer.read_text() == right


def test_an_input_that_is_overwritten_under_a_run_is_not_used(kaldi_project):
    project = kaldi_project
    table = project.work("chunks/test/1.bin")
    project.configure(seed=2)
    with running(project, "train_chunk*") as run:
        overwrite(project / table)
    assert run.returncode == 1
    assert f"{table} is not as it was made" in (project.folder.parent / "output").read_text()
    assert project.stale()["make_chunk"] == 1


def test_cold_jobs_give_the_warm_workers_bytes(kaldi_project):
    project = kaldi_project
    last = project / project.work("checkpoints/epoch3.chunk2.safetensors")
    warm = tensors.load(last)[0]
    last.unlink()
    project.run(target=last.relative_to(project.folder), env={"WERFLOW_COLD": "1"})
    cold = tensors.load(last)[0]
    assert {k: v.tobytes() for k, v in cold.items()} == {k: v.tobytes() for k, v in warm.items()}


def test_no_room_for_a_checkpoint(kaldi_project):
    """A limit on file size stands in for a full disk, which takes privileges to arrange."""
    project, undisturbed = kaldi_project, kaldi_project.published()
    project.discard("checkpoints/epoch3.chunk2.safetensors", "checkpoints/best.safetensors")
    (project / "results/default/model.safetensors").unlink()
    limited = [
        "bash",
        "-c",
        'ulimit -f 200 && exec "$@"',
        "-",
        *SNAKEMAKE,
        "results/wer.txt",
        "-c1",
    ]
    failed = project.command(limited, check=False)
    assert failed.returncode == 1
    assert "Error in step train_chunk" in failed.stdout
    assert "Make room" in failed.stdout
    project.run()
    assert project.published() == undisturbed


def test_divergence_stops_at_once_and_leaves_no_old_number(kaldi_project):
    project, old = kaldi_project, (kaldi_project / "results/wer.txt").read_text()
    project.configure(train={"lr": "0.08*1|1e25*1"})
    failed = project.run(check=False)
    assert failed.returncode == 1
    assert "no longer finite, at epoch 2, chunk 1" in failed.stdout
    assert "train.clip" in failed.stdout
    good = project.work("checkpoints/epoch1.chunk2.safetensors")
    assert f"The last good checkpoint is {good}" in failed.stdout
    assert tensors.load(project / good)[1]["format"] == 1
    assert not (project / "results/wer.txt").exists()
    assert (project / "results/work/.superseded/wer.txt").read_text() == old
    project.command([sys.executable, "-m", "werflow", "clean", "--delete"])
    assert not (project / "results/work/.superseded/wer.txt").exists()
    assert tensors.load(project / "results/work/.superseded/default/model.safetensors")[0]


def test_a_failed_kaldi_program_is_quoted(project):
    lattices = project / project.work("lattices/posteriors/test/1.lat.gz")
    vouch_for(project, lattices, b"key " + b"x" * 99)
    (project / "results/default/decode/test/hyp.txt").unlink()
    failed = project.run(check=False)
    log = "results/work/logs/score/default/test.log"
    assert failed.returncode == 1
    assert "Error in step score system=default set=test: lattice-rmali ended" in failed.stdout
    assert "(lattice-rmali[" in failed.stdout
    assert f"Log: {log}" in failed.stdout
    assert "Traceback" not in failed.stdout
    assert "$ lattice-rmali" in (project / log).read_text()


def test_data_that_changes_under_a_run_is_not_passed_off(kaldi_project):
    project = kaldi_project
    project.configure(seed=2)
    words = project / "exp/tri1/graph/words.txt"
    with running(project, "train_chunk*") as run:
        words.write_text(words.read_text() + "late 9999\n")
    assert run.returncode == 1
    assert "words.txt changed while the run" in (project.folder.parent / "output").read_text()


def test_bad_input_is_refused_before_anything_is_touched(project):
    before = project.published()
    project.configure(lexicon="nowhere.txt", train={"lr": 0.01})
    for failed in (project.werflow("check", check=False), project.run(check=False)):
        assert failed.returncode == 1
        assert "nowhere.txt: no such file" in failed.stdout
        assert "Traceback" not in failed.stdout
    assert "what is in results/ is an earlier run's" in failed.stdout
    assert project.published() == before


def test_a_dry_run_does_not_load_torch(project):
    command = [sys.executable, "-X", "importtime", *SNAKEMAKE[1:], "results/wer.txt", "-n"]
    imported = {
        line.split("|")[-1].strip() for line in project.command(command).stdout.splitlines()
    }
    assert "werflow.pipeline.build" in imported
    assert "torch" not in imported


def test_the_users_own_kaldi_is_found_in_a_source_tree(tmp_path, monkeypatch):
    (installed,) = install.locate()[:1]
    (tmp_path / "src").mkdir()
    (tmp_path / "src/latbin").symlink_to(installed)
    monkeypatch.setenv("KALDI_ROOT", str(tmp_path))
    assert install.locate() == [str(tmp_path / "src/latbin")]
    with pytest.raises(WerflowError, match="no latgen-faster-mapped in this Kaldi"):
        install.locate(str(tmp_path / "elsewhere"))


def test_many_unalignable_utterances_are_an_error():
    index = Index({}, ids=list("abcde"), labelled=[True, False, False, True, True])
    with pytest.raises(WerflowError, match="2 of 5 utterances of 'train', such as 'b'"):
        check_aligned("train", [index], 0.1, warn=True)
