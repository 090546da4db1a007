#!/usr/bin/env python3
"""Install the wheel with no pins on the newest supported Python, and take a small corpus to a WER.

The tests run on pinned packages, so only this notices when a new release of one breaks werflow.
"""

import asyncio
import re
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import rattler

ROOT = Path(__file__).parents[1]
DEMO = ROOT / "resources/demo"
SETS = {"train": 150, "dev": 15, "test": 15}  # utterances
CONFIG = f"""\
datasets: {{train: train.tsv, dev: dev.tsv, test: test.tsv}}
lexicon: {DEMO / "lexicon.txt"}
gmm: {{last: tri}}
perturb: {{speeds: [1]}}
train: {{epochs: 4}}
"""


def newest_python() -> str:
    """The version just under the upper bound of `requires-python`."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    (bound,) = re.findall(r"<3\.(\d+)", project["requires-python"])
    return f"3.{int(bound) - 1}"


async def install_python(version: str, prefix: Path) -> None:
    machine, wanted = rattler.VirtualPackage.detect(), [f"python {version}.*", "pip"]
    records = await rattler.solve(["conda-forge"], wanted, virtual_packages=machine)
    await rattler.install(records, prefix, show_progress=False)


def write_corpus(folder: Path) -> None:
    for name, count in SETS.items():
        audio, text = (
            dict(line.split(None, 1) for line in (DEMO / name / table).read_text().splitlines())
            for table in ("wav.scp", "text")
        )
        short = [key for key in text if len(text[key].split()) < 10][:count]
        rows = "".join(f"{ROOT / audio[key]}\t{text[key]}\n" for key in short)
        (folder / f"{name}.tsv").write_text(f"path\ttext\n{rows}")
    (folder / "config").mkdir()
    (folder / "config/config.yaml").write_text(CONFIG)


def main(folder: Path) -> None:
    def run(*command: str | Path) -> None:
        subprocess.run(command, cwd=folder, check=True)

    asyncio.run(install_python(newest_python(), folder / "python"))
    programs = folder / "python/bin"
    run(sys.executable, "-m", "build", "--quiet", "--wheel", "--no-isolation", "-o", ".", ROOT)
    (wheel,) = folder.glob("*.whl")
    run(programs / "python", "-m", "pip", "install", "--quiet", "--no-compile", wheel)
    write_corpus(folder)
    run(programs / "werflow", "run", "--cores", "2", "results/wer.txt", "exports")
    run(programs / "werflow", "transcribe", "results/default/export", "test.tsv")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="werflow-install-") as scratch:
        main(Path(scratch))
