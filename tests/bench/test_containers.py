"""The commands for each engine, and runs through a stand-in that ignores the image."""

import json
import os
import shlex
import sys

import pytest

from bench.test_runs import COUNTING, STUCK, alive, eventually, launch
from werflow.common.errors import WerflowError

# As with Docker, the container is not in the client's process group, and sees only named variables.
STAND_IN = """
import json, os, subprocess, sys
words = sys.argv[1:]
json.dump(words, open("engine.json", "w"))
if "--tty" not in words:
    names = ["PATH", "PYTHONPATH", *(b for a, b in zip(words, words[1:]) if a == "--env")]
    given = {name: os.environ[name] for name in names if name in os.environ}
    program = [sys.executable, *words[words.index("--entrypoint") + 3 :]]
    sys.exit(subprocess.call(program, env=given, start_new_session=True))
"""


@pytest.fixture
def docker(here, tmp_path, monkeypatch):
    (program := tmp_path / "bin/docker").parent.mkdir()
    words = shlex.join([sys.executable, "-c", STAND_IN])
    program.write_text(f'#!/bin/sh\nexec {words} "$@"\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")
    return lambda: json.loads((here / "engine.json").read_text())


def after(option, words):
    return [words[n + 1] for n, word in enumerate(words) if word == option]


@pytest.mark.parametrize(
    ("engine", "mount", "options"),
    [
        ("docker", "--volume", {"--gpus", f"--user={os.getuid()}:{os.getgid()}", "https_proxy"}),
        ("podman", "--volume", {"nvidia.com/gpu=all", "--userns=keep-id", "https_proxy"}),
        ("apptainer", "--bind", {"--nv", "APPTAINERENV_https_proxy=$https_proxy"}),
    ],
)
def test_an_engine_mounts_what_is_read_and_written(
    bench, here, tmp_path, monkeypatch, engine, mount, options
):
    monkeypatch.setenv("https_proxy", "http://me:hunter2@proxy.example:3128")
    for name in ("models", "corpus", "audio"):
        (tmp_path / name).mkdir()
    (tmp_path / "models/model.safetensors").touch()
    (here / "linked").symlink_to(tmp_path / "corpus")
    printed = bench(
        *(COUNTING, "--image=werflow:1", f"--engine={engine}", "--device=cuda", "--dry-run"),
        *("--model=../models/model.safetensors", "--data=linked", "--volume=../audio:/audio:ro"),
    ).output
    words = shlex.split(printed.splitlines()[-1])
    assert set(after(mount, words)) == {
        f"{tmp_path}/audio:/audio:ro",
        *(f"{path}:{path}:ro" for path in (here, tmp_path / "models", tmp_path / "corpus")),
        "{0}:{0}:rw".format(json.loads(words[-1])["folder"]),
    }
    assert options <= set(words)
    assert "proxy.example" not in printed


def test_a_run_in_a_container_gets_the_named_variables(bench, docker, monkeypatch):
    monkeypatch.setenv("TPU_NAME", "mine")
    arguments = ["--benchmark=toys.py:Surroundings", "variable=TPU_NAME", "--image=werflow:1"]
    assert bench(*arguments).metrics["length"] == 0
    ran = bench(*arguments, "--env=TPU_NAME", "--shm-size=8g")
    assert ran.metrics["length"] == 4
    assert ran.summary["setup_info"]["engine"] == "docker"
    printed = bench(*arguments, "--env=TPU_NAME", "--shm-size=8g", "--dry-run").output
    words = shlex.split(printed.splitlines()[-1])
    planned = json.loads(words[-1])["folder"]
    assert [word.replace(planned, str(ran.folder)) for word in words] == ["docker", *docker()]
    assert after("--shm-size", words) == ["8g"]


def test_the_debug_shell_has_the_runs_mounts(bench, docker, here):
    ran = bench(COUNTING, "--image=werflow:1", "--shell", "--teardown=touch down")
    assert ran.status == 0
    assert docker()[-3:] == ["--entrypoint", "bash", "werflow:1"]
    assert f"{ran.folder}:{ran.folder}:rw" in docker()
    assert "python -u -P -m werflow.tools.bench.worker" in ran.output
    assert (here / "down").exists()


def test_a_container_that_no_signal_reaches_ends_with_the_launcher(docker, here):
    launcher = launch(STUCK, "--image=werflow:1")
    eventually((here / "pids0").exists)
    launcher.kill()
    launcher.wait()
    eventually(lambda: not any(map(alive, (here / "pids0").read_text().split())))


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("--shm-size=1g", "Apptainer uses the machine's /dev/shm"),
        ("--volume=absent:/data", "there is no .*absent"),
        ("--volume=.:data", "write PATH, or PATH:/INSIDE"),
        ("--env=A_TOKEN=abc", "which A_TOKEN is not"),
        ("--output=a,b", "cannot mount a path"),
    ],
)
def test_what_an_engine_cannot_do_is_refused(bench, argument, message):
    with pytest.raises(WerflowError, match=message):
        bench("--image=werflow.sif", argument, "--dry-run")
