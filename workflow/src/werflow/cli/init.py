"""`werflow init`."""

import shutil
from pathlib import Path
from typing import Annotated

import typer

from werflow.cli.bundle import ROOT
from werflow.errors import WerflowError

DEMO = ("config/config.yaml", "config/README.md", "resources/demo")


def init(folder: Annotated[Path, typer.Argument(help="The working folder to set up.")]) -> None:
    """Set up a working folder with the demo's config and corpus."""
    if taken := [str(folder / name) for name in DEMO if (folder / name).exists()]:
        raise WerflowError(f"{', '.join(taken)} would be overwritten. Choose another folder.")
    for name in DEMO:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copyfile)(ROOT / name, folder / name)
    print(f"Next, in {folder}: werflow run --cores 8 results/wer.txt")
