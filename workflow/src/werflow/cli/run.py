"""`werflow run`."""

import os
import re
import sys

import typer

from werflow.cli.bundle import ROOT

_GIVES_CORES = re.compile(r"--cores(=.*)?|--jobs(=.*)?|-[a-zA-Z]*[cj](\d*|all)")


def run(context: typer.Context) -> None:
    """Run the workflow in this folder. Takes Snakemake's own arguments, such as -n or --cores."""
    arguments = list(context.args)
    if not any(map(_GIVES_CORES.fullmatch, arguments)):
        arguments = ["--cores=all", *arguments]
    snakemake = [sys.executable, "-P", "-m", "snakemake", f"--snakefile={ROOT / 'Snakefile'}"]
    os.execv(sys.executable, [*snakemake, *arguments])
