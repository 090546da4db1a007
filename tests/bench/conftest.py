import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from typer.testing import CliRunner

from werflow.cli import app
from werflow.tools.bench.command import PROXIES


@dataclass
class Ran:
    status: int
    output: str
    folder: Path | None

    @property
    def summary(self):
        return json.loads((self.folder / "summary.json").read_text())

    @property
    def metrics(self):
        return {m["name"]: m["value"] for m in self.summary["benchmark_result"]["metrics"]}

    @property
    def failures(self):
        return self.summary["benchmark_result"]["failures"]


@pytest.fixture
def here(tmp_path, monkeypatch):
    (folder := tmp_path / "my work").mkdir()
    shutil.copy(Path(__file__).with_name("toys.py"), folder)
    monkeypatch.chdir(folder)
    for name in PROXIES:
        monkeypatch.delenv(name, raising=False)
    return folder


@pytest.fixture
def bench(here):
    """`werflow bench` in this process. What it starts is real."""

    def run(*arguments):
        before = set(here.glob("bench-results/*"))
        result = CliRunner().invoke(app, ["bench", *map(str, arguments)], catch_exceptions=False)
        made = set(here.glob("bench-results/*")) - before
        return Ran(result.exit_code, result.output, made.pop() if made else None)

    return run


@pytest.fixture
def two_cpus():
    if not hasattr(os, "sched_getaffinity") or len(os.sched_getaffinity(0)) < 2:
        pytest.skip("this needs two CPUs to pin to")
    return sorted(os.sched_getaffinity(0))[:2]
