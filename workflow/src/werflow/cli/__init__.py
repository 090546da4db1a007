"""The `werflow` command."""

import sys
from typing import Annotated

import typer

from werflow import __version__
from werflow.cli.align import align
from werflow.cli.bench import bench
from werflow.cli.check import check
from werflow.cli.clean import clean
from werflow.cli.compare import compare
from werflow.cli.debug import debug
from werflow.cli.import_cfg import import_cfg
from werflow.cli.init import init
from werflow.cli.run import run
from werflow.cli.score import score
from werflow.cli.track import track
from werflow.cli.transcribe import transcribe
from werflow.cli.watch import watch
from werflow.cli.why import why
from werflow.common.errors import WerflowError

PASS_THROUGH = {"allow_extra_args": True, "ignore_unknown_options": True}

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(init)
app.command(context_settings=PASS_THROUGH)(check)
app.command(context_settings=PASS_THROUGH)(import_cfg)
app.command(context_settings=PASS_THROUGH)(run)
app.command(context_settings=PASS_THROUGH)(why)
app.command(context_settings=PASS_THROUGH)(clean)
app.command(context_settings=PASS_THROUGH)(debug)
app.command()(transcribe)
app.command()(align)
app.command()(score)
app.command()(compare)
app.command()(watch)
app.command()(track)
app.command()(bench)


def _print_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """From a speech corpus to a word error rate."""


def main() -> None:
    try:
        app(prog_name="werflow")
    except (WerflowError, OSError) as error:
        sys.exit(f"Error: {error}")
