import os
import resource
import signal
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE

import pytest

from werflow.monitor import read_samples, run_monitored

SCRIPT = Path(__file__).parents[2] / "scripts" / "gpu_monitor.py"


def start(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=PIPE, text=True, **options)


def last_steps(folder):
    return [row.steps for row in read_samples(folder).system[-1:]]


def test_the_process_follows_the_running_steps_until_its_input_ends(tmp_path, wait_until):
    folder, running = tmp_path / "monitor", tmp_path / "running"
    with start("-m", "werflow.monitor", folder, "--running", running, "--interval", 0.01) as child:
        wait_until(lambda: last_steps(folder) == [()])
        running.mkdir()
        for name in ("validate", "decode_chunk", ".scratch"):
            (running / name).touch()
        wait_until(lambda: last_steps(folder) == [("decode_chunk", "validate")])
        (running / "validate").unlink()
        out, err = child.communicate("")
    assert (child.returncode, out) == (0, "")
    assert err.count("\n") == (0 if read_samples(folder).gpu else 1)
    assert last_steps(folder) == [("decode_chunk",)]


def test_the_process_ends_quietly_on_sigterm(tmp_path, wait_until):
    with start("-m", "werflow.monitor", tmp_path) as child:
        wait_until(lambda: last_steps(tmp_path))
        child.terminate()
        assert child.wait(60) == 0
        assert "Traceback" not in child.stderr.read()


def test_a_full_disk_leaves_whole_rows_and_sampling_resumes(tmp_path, wait_until, caplog):
    if not hasattr(resource, "prlimit"):
        pytest.skip("needs Linux, to limit the size of another process's files")
    with start("-m", "werflow.monitor", tmp_path, "--interval", 0.01) as child:
        wait_until(lambda: last_steps(tmp_path))
        soft, hard = resource.prlimit(child.pid, resource.RLIMIT_FSIZE)
        (path,) = tmp_path.glob("system-*")
        resource.prlimit(child.pid, resource.RLIMIT_FSIZE, (path.stat().st_size + 300, hard))
        assert any("samples are missing" in line for line in child.stderr)
        rows = len(read_samples(tmp_path).system)
        resource.prlimit(child.pid, resource.RLIMIT_FSIZE, (soft, hard))
        wait_until(lambda: len(read_samples(tmp_path).system) > rows + 5)
        assert child.communicate("") == ("", "")
    assert child.returncode == 0
    assert caplog.text == ""


def test_the_script_passes_on_streams_arguments_and_status(tmp_path):
    command = "sh", "-c", 'cat; echo "$@"; exit 7', "sh", "--", "--out", "a b"
    with start(SCRIPT, "--", *command, cwd=tmp_path) as child:
        assert child.communicate("in\n")[0] == "in\n-- --out a b\n"
    assert child.returncode == 7
    assert last_steps(tmp_path / "results" / "monitor") == [("sh",)]


def test_the_script_needs_a_command(tmp_path):
    with start(SCRIPT, "--", cwd=tmp_path) as child:
        assert "give a command" in child.communicate()[1]
    assert child.returncode == 2


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1])
def test_a_signal_to_the_script_reaches_the_command(tmp_path, number):
    waiter = f"trap 'exit 9' {int(number)}; echo ready; while :; do sleep 0.01; done"
    with start(SCRIPT, "--out", tmp_path, "--step", "mine", "--", "sh", "-c", waiter) as child:
        assert child.stdout.readline() == "ready\n"
        child.send_signal(number)
        assert child.wait(60) == 9
    assert last_steps(tmp_path) == [("mine",)]


@pytest.mark.parametrize(
    ("command", "status"),
    [
        (["true"], 0),
        (["sh", "-c", "kill -9 $$"], 137),
        (["no-such-program"], 127),
        ([os.devnull], 126),
    ],
)
def test_the_status_is_the_one_a_shell_gives(tmp_path, command, status):
    handler = signal.getsignal(signal.SIGTERM)
    assert run_monitored(command, tmp_path) == status
    assert signal.getsignal(signal.SIGTERM) == handler


def test_a_command_runs_as_asked_though_nothing_can_be_recorded(tmp_path):
    log = tmp_path / "log"
    with log.open("w") as output:
        command = ["/bin/sh", "-c", "pwd -P; echo $WORD >&2"]
        status = run_monitored(command, log / "x", cwd=tmp_path, env={"WORD": "hi"}, output=output)
    assert (status, log.read_text()) == (0, f"{tmp_path.resolve()}\nhi\n")
