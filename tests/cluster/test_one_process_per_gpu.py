"""On one machine, with a stand-in for NVML that shows one GPU."""

import os

import pytest

from support import SNAKEMAKE
from tunes import make_project

ONE_GPU = """
import importlib.metadata as metadata, os, sys
from fnmatch import fnmatch
import pynvml

pynvml.nvmlInit = pynvml.nvmlShutdown = pynvml.nvmlDeviceGetHandleByIndex = lambda *_: None
pynvml.nvmlDeviceGetCount = lambda: 1
metadata.version = lambda name, real=metadata.version: real(name).removesuffix("+cpu")


def note(event, given):
    if event == "open" and fnmatch(str(given[0]), "results/work/logs/*.log") and given[1] == "w":
        with open("processes", "a") as stream:
            print(str(given[0]).split("/")[3], os.getpid(), file=stream)


sys.addaudithook(note)
"""


@pytest.mark.slow
def test_training_and_all_forward_passes_share_one_process(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(ONE_GPU)
    project = make_project(tmp_path / "project")
    project.configure(datasets={"test": {"chunks": 4}}, train={"epochs": 1})
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    command = [*SNAKEMAKE, "--cores=2", "--until", "forward_chunk"]
    project.command(command, env={"PYTHONPATH": path})
    jobs = [line.split() for line in (project / "processes").read_text().splitlines()]
    on_gpu = [job for job in jobs if job[0] in ("train_chunk", "validate", "forward_chunk")]
    (process,) = {process for _, process in on_gpu}
    assert [job for job in jobs if job[1] == process] == on_gpu
    assert len(on_gpu) > 4
