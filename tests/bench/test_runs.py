"""The launcher, on benchmarks of a user's own."""

import json
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import time
from functools import partial
from http.server import HTTPServer

import psutil
import pytest
from gcp_storage_emulator.handlers.buckets import create_bucket
from gcp_storage_emulator.server import RequestHandler
from gcp_storage_emulator.storage import Storage

from storage.loopback import running
from werflow.common.errors import WerflowError

COUNTING = "--benchmark=toys.py:Counting"
FAULTY = "--benchmark=toys.py:Faulty"
STUCK = "--benchmark=toys.py:Stuck"
HOOKS = ("--setup=echo up >> hooks", "--teardown=echo down >> hooks")


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def alive(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def launch(*arguments):
    command = [sys.executable, "-m", "werflow", "bench", *arguments]
    return subprocess.Popen(command, start_new_session=True)


def test_a_summary_has_the_metrics_their_bounds_and_the_facts(bench, here):
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org"]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-qm", "Start", "--allow-empty"], check=True)
    ran = bench(COUNTING, "--steps=101", "answer=7", "--min=answer=7", "--max=answer=7", *HOOKS)
    assert ran.status == 0
    seconds = sum(range(102)) / 1000
    expected = {
        "frames_per_second": 10100 / seconds,
        "real_time_factor": seconds / 101,
        "latency_p50_ms": 51,
        "latency_p90_ms": 91,
        "latency_p99_ms": 100,
    }
    assert {name: ran.metrics[name] for name in expected} == pytest.approx(expected)
    summary = ran.summary
    bounded = {"name": "answer", "value": 7, "min_value": 7, "max_value": 7}
    assert bounded in summary["benchmark_result"]["metrics"]
    assert summary["benchmark_result"]["succeeded"] is True
    assert summary["execution_id"] == ran.folder.name
    head = subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()
    assert summary["setup_info"]["git"] == {"commit": head, "dirty": False}
    assert summary["system_info"]["logical_cpu_count"] == os.cpu_count()
    assert (here / "hooks").read_text() == "up\ndown\n"
    assert sorted(path.name for path in ran.folder.iterdir()) == ["output.log", "summary.json"]


def test_a_metric_out_of_bounds_or_not_measured_fails_the_run(bench):
    ran = bench("--benchmark=toys:Counting", "--max=answer=41", "--min=index=1", "--min=anser=1")
    assert ran.status == 3
    assert sorted(ran.failures) == [
        "anser has a bound, but was not measured. Did you mean 'answer'?",
        "answer is 42, over its maximum of 41.",
        "index is 0, under its minimum of 1.",
    ]
    assert ran.summary["benchmark_result"]["succeeded"] is False


@pytest.mark.parametrize(
    ("arguments", "status", "failure"),
    [
        ([FAULTY, "fault=raise"], 1, "ValueError: no good"),
        ([FAULTY, "fault=killed"], 1, "killed by signal 9"),
        ([FAULTY, "fault=exit"], 1, "exited before it had measured"),
        ([FAULTY, "fault=text"], 1, "must return numbers by name"),
        ([FAULTY, "fault=nan"], 3, "loss is not finite"),
        (["--benchmark=toys.py:Countin"], 1, "Did you mean 'Counting'"),
        ([COUNTING, "--setup=echo up >> hooks; exit 5"], 1, "--setup exited with status 5"),
        ([COUNTING, "--teardown=echo down >> hooks; exit 6"], 1, "--teardown exited with status 6"),
    ],
)
def test_a_failure_is_named_in_a_summary_and_torn_down(bench, here, arguments, status, failure):
    ran = bench(*HOOKS, *arguments)
    assert ran.status == status
    assert failure in ran.failures[0]
    assert failure in ran.output
    assert (here / "hooks").read_text() == "up\ndown\n"


def test_what_set_up_leaves_running_lasts_until_tear_down(bench):
    pid = '"$WERFLOW_BENCH_FOLDER/$WERFLOW_BENCH_ID"'
    ran = bench(COUNTING, f"--setup=sleep 600 & echo $! > {pid}", f"--teardown=kill -0 `cat {pid}`")
    assert ran.status == 0
    eventually(lambda: not alive((ran.folder / ran.folder.name).read_text()))


def test_a_time_out_dumps_the_stacks(bench, here):
    for seconds in (3, 30):  # on a busy machine, starting may take longer than the first
        ran = bench(STUCK, f"--timeout={seconds}", *HOOKS)
        stacks = ran.folder / "stacks.txt"
        if stacks.exists() and "wait_for_the_accelerator" in stacks.read_text():
            break
    assert "wait_for_the_accelerator" in stacks.read_text()
    assert (ran.status, ran.failures[0].split(".")[0]) == (1, f"timed out after {seconds} s")
    assert (here / "hooks").read_text().endswith("up\ndown\n")
    eventually(lambda: not any(map(alive, (here / "pids0").read_text().split())))


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_ended_launcher_leaves_no_process_and_tears_down(here, ending):
    launcher = launch(STUCK, *HOOKS)
    eventually((here / "pids0").exists)
    os.killpg(launcher.pid, ending)
    assert launcher.wait(120) == (-9 if ending == signal.SIGKILL else 130)
    eventually(lambda: not any(map(alive, (here / "pids0").read_text().split())))
    eventually(lambda: (here / "hooks").read_text() == "up\ndown\n")


def test_ctrl_c_ends_set_up_but_not_tear_down(here):
    down = "touch begun; until [ -e go ]; do sleep 0.05; done; touch released"
    launcher = launch(COUNTING, "--setup=touch up; sleep 600", f"--teardown={down}")
    for sign in ("up", "begun"):
        eventually((here / sign).exists)
        os.killpg(launcher.pid, signal.SIGINT)
    (here / "go").touch()
    assert launcher.wait(120) == 130
    assert (here / "released").exists()


def test_instances_are_pinned_apart_and_share_what_was_loaded(bench, two_cpus):
    ran = bench("--benchmark=toys.py:Heavy", "--instances=2", "--cpus={},{}".format(*two_cpus))
    copies = ran.summary["process_info"]["copies"]
    assert sorted(copy["cpus"] for copy in copies) == [[cpu] for cpu in two_cpus]
    assert ran.metrics["threads"] == 1
    assert min(copy["max_rss"] for copy in copies) > 100e6
    assert 100 < ran.metrics["total_memory_mb"] < 200, "one copy of the 100 MB, not two"


def test_instances_add_their_frames_and_one_that_fails_ends_the_rest(bench, two_cpus):
    both = ("--instances=2", "--cpus={},{}".format(*two_cpus))
    ran = bench(COUNTING, "--steps=4", *both)
    assert ran.metrics["frames_per_second"] == pytest.approx(2 * 400 / 0.010)
    assert ran.metrics["index"] == 0.5
    assert bench(FAULTY, "fault=raise", *both).failures == ["ValueError: no good"]


@pytest.mark.skipif(not shutil.which("mpiexec"), reason="there is no mpiexec")
def test_mpi_starts_ranks(bench, two_cpus, monkeypatch):
    for name in ("OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM"):
        monkeypatch.setenv(name, "1")
    ran = bench(COUNTING, "--ranks=2", "--launcher=mpi", "--cpus={},{}".format(*two_cpus))
    assert [copy["metrics"]["index"] for copy in ran.summary["process_info"]["copies"]] == [0, 1]


def test_a_dry_run_prints_a_script_that_does_the_run(bench, here):
    ran = bench(COUNTING, "answer=5", 'note=it\'s "so" $HOME', "--dry-run", *HOOKS)
    assert ran.folder is None
    assert not (here / "hooks").exists()
    subprocess.run(["sh", "-ec", ran.output], check=True)
    (part,) = here.glob("bench-results/*/.exchange/part-0.json")
    assert json.loads(part.read_text())["metrics"]["answer"] == 5
    assert (here / "hooks").read_text() == "up\ndown\n"
    assert json.loads(shlex.split(ran.output)[-5])["settings"]["note"] == 'it\'s "so" $HOME'


def test_credentials_and_machine_names_stay_out(bench, monkeypatch):
    monkeypatch.setenv("CLOUD_TOKEN", "swordfish-123")
    monkeypatch.setattr(socket, "gethostname", lambda: "rack17")
    arguments = [
        *(FAULTY, "fault=raise", "store.api_key=open-sesame", "url=https://me:hunter2@a.example/"),
        *("say=open-sesame at rack17, 10.1.2.3", "--setup=echo swordfish-123"),
    ]
    printed, ran = bench(*arguments, "--dry-run").output, bench(*arguments)
    summary, log = ((ran.folder / name).read_text() for name in ("summary.json", "output.log"))
    for secret in ("swordfish-123", "open-sesame", "hunter2"):
        assert secret not in printed + ran.output + summary + log
    assert "echo ***" in printed
    assert ran.failures == ["ValueError: *** at ***, ***"]
    assert "rack17" not in summary


def test_runs_are_tabled_and_uploaded(bench, here, monkeypatch):
    monkeypatch.setenv("DISABLE_GCS_PYTHON_CLIENT_OTEL_BUCKET_METADATA", "true")
    create_bucket("bucket", storage := Storage(use_memory_fs=True))
    with running(HTTPServer(("127.0.0.1", 0), partial(RequestHandler, storage))) as address:
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", f"http://{address}")
        first = bench(COUNTING, "answer=4")
        second = bench(COUNTING, "answer=6", "--max=answer=5", "--upload=gs://bucket/now")
        table = bench("--table", "--upload=gs://bucket/later/").output
    for prefix, ran in [("now", second), ("later", first), ("later", second)]:
        sent = storage.get_file("bucket", f"{prefix}/{ran.folder.name}/summary.json")
        assert json.loads(sent) == ran.summary
    cells = ([cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines())
    rows = {row[0]: row[1:] for row in cells if row}
    assert rows[""] == [first.folder.name, second.folder.name]
    assert (rows["answer="], rows["answer"]) == (["4", "6"], ["4", "6 (1.50×)"])
    assert rows["succeeded"] == ["yes", "no"]
    assert "steps" not in rows
    for text, message in [("[1", "not a summary"), ('{"format": 99}', "a later release")]:
        (here / "other.json").write_text(text)
        with pytest.raises(WerflowError, match=f"other.json: .*{message}"):
            bench("--table", first.folder, "other.json")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--mode=training --precision=int8", "no benchmark has mode training.*\n.*\ninference "),
        ("--measure=accuracy", r"(?s)There are:.*speech +export.*accuracy \(WER\)"),
        ("--data=toys.py", "no benchmark has .* data speech, model preset"),
        ("--precision=int8 --device=cuda", "are for --device cpu"),
        ("--precision=fp16", "one of fp32, bf16, int8"),
        ("--model=lgru", "Did you mean 'ligru'"),
        ("--data=absent", "absent: no such file or folder"),
        ("ligru", "name a model with --model"),
        ("train.lr=1", "no use for the setting 'train'. It takes: seed, frames"),
        ("frames=0", "the setting frames: .*greater than"),
        ("a=1 a.b=2", "set the same thing"),
        ("--benchmark=absent.py:A", "absent.py: no such file"),
        ("--benchmark=acustic", "Did you mean 'acoustic'"),
        ("--mode=training train.epochs=2", "train.epochs is not a setting of a step"),
        ("--max=wer", "write METRIC=NUMBER"),
        ("--min=wer=nan", "write METRIC=NUMBER"),
        ("--timeout=0", "above 0"),
        ("--instances=2 --ranks=2", "Choose one"),
        ("--upload=bucket", "gs://bucket/name"),
        ("--shell", "need an --image"),
        ("--table", "there is no summary.json here"),
    ],
)
def test_a_bad_request_is_refused_before_anything_starts(bench, here, arguments, message):
    with pytest.raises(WerflowError, match=message):
        bench(*HOOKS, *arguments.split())
    assert [path.name for path in here.iterdir()] == ["toys.py"]


def test_the_launcher_never_loads_torch(here):
    code = (
        "import sys; from werflow.cli import app\n"
        "for words in ['--help'], ['bench', '--list'], ['bench', '--dry-run']:\n"
        "    app(words, standalone_mode=False)\n"
        "sys.exit('torch' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "fp32, bf16, int8" in done.stdout
