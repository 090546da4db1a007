"""Working folders for the benchmarks, and what their runs recorded."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

from werflow.kaldi import install

ROOT = Path(__file__).parents[1]
SNAKEMAKE = [sys.executable, "-m", "snakemake", f"--snakefile={ROOT / 'Snakefile'}"]
DEMO: dict[str, Any] = {
    "datasets": {name: str(ROOT / "resources/demo" / name) for name in ("train", "dev", "test")},
    "lexicon": str(ROOT / "resources/demo/lexicon.txt"),
    "model": "mlp",
}


def set_up(folder: Path, config: dict[str, Any]) -> Path:
    (folder / "config").mkdir(parents=True, exist_ok=True)
    (folder / "config/config.yaml").write_text(json.dumps(config))
    if not (folder / "resources").exists():
        (folder / "resources").symlink_to(ROOT / "resources")
    return folder


def run(folder: Path, *arguments: str, **environment: str) -> tuple[float, str]:
    """The seconds that Snakemake took, and what it said."""
    command = [*SNAKEMAKE, *arguments]
    started = time.monotonic()
    done = subprocess.run(
        command, cwd=folder, env=os.environ | environment, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return time.monotonic() - started, done.stdout + done.stderr


def cpu_seconds() -> float:
    """Of all the commands that have ended, with what they started."""
    times = os.times()
    return times.children_user + times.children_system


def records(folder: Path) -> list[dict[str, Any]]:
    return [json.loads(p.read_text()) for p in folder.glob("results/work/.records/*/*.json")]


def judge(name: str, value: float, limit: float, unit: str) -> bool:
    print(f"{name}: {value:.3g}{unit} (limit {limit:g}{unit})", flush=True)
    return value <= limit


class Used(NamedTuple):
    seconds: float
    cpu: float
    megabytes: float
    """The peak of the largest process."""

    def __str__(self) -> str:
        return f"{self.seconds:.0f} s, {self.cpu:.0f} s of CPU, {self.megabytes:.0f} MB"


def _measured(command: list[str], name: str, **options: Any) -> Used:
    """What a command and all that it starts have used. Its failure ends the benchmark."""
    started, process = time.monotonic(), subprocess.Popen(command, **options)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{name} failed.")
    return Used(time.monotonic() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def werflow(*arguments: object) -> Used:
    command = [sys.executable, "-m", "werflow", *map(str, arguments)]
    return _measured(command, f"werflow {arguments[0]}")


def bash(folder: Path, script: str, threads: int = 1, **variables: str) -> Used:
    """Run a script in `folder`, with Kaldi and this Python on its path. It logs to output.log."""
    path = [*install.locate(), os.path.dirname(sys.executable), os.environ["PATH"]]
    variables |= {"PATH": os.pathsep.join(path), "LC_ALL": "C", "OMP_NUM_THREADS": str(threads)}
    command, environment = ["bash", "-eo", "pipefail", "-c", script], os.environ | variables
    with open(folder / "output.log", "a") as log:
        name = f"The script behind {log.name}"
        return _measured(command, name, cwd=folder, env=environment, stdout=log, stderr=log)
