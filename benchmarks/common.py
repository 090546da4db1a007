"""Working folders for the benchmarks, and what their runs recorded."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
SNAKEMAKE = [sys.executable, "-m", "snakemake", f"--snakefile={ROOT / 'Snakefile'}"]
DEMO: dict[str, Any] = {
    "datasets": {name: str(ROOT / "resources/demo" / name) for name in ("train", "dev", "test")},
    "lexicon": str(ROOT / "resources/demo/lexicon.txt"),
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
