"""`werflow debug`."""

import os
import re
from itertools import takewhile

import typer

from werflow.cli.run import run
from werflow.common.errors import WerflowError


def debug(context: typer.Context) -> None:
    """Run one job in the foreground, where breakpoint() and print() reach the terminal.

    Name its rule, and any wildcards: werflow debug train_chunk epoch=2 chunk=1. What the job needs
    is made first. Options that follow are those of `werflow run`.
    """
    from werflow.engine.run import DEBUG_VARIABLE

    words = list(takewhile(re.compile(r"\w+(=.+)?").fullmatch, context.args))
    if not words:
        raise WerflowError("Name a rule, as in: werflow debug train_chunk epoch=1 chunk=1")
    os.environ[DEBUG_VARIABLE] = " ".join(words)
    context.args = ["debug", "--notemp", *context.args[len(words) :]]  # quick the second time
    run(context)
