"""`werflow import-cfg`, and the same import for the commands that take a cfg as their config."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer

from werflow.common.errors import WerflowError


def _say(notes: Iterable[str]) -> None:
    for note in notes:
        print(f"Note: {note}", file=sys.stderr, flush=True)


def split_overrides(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """pytorch-kaldi's `--section,field=value` arguments, and the others."""
    overrides = [word for word in arguments if word[:2] == "--" and "," in word.partition("=")[0]]
    return overrides, [word for word in arguments if word not in overrides]


def yaml_files(files: Sequence[Path], overrides: Sequence[str]) -> list[Path]:
    """`files`, with a translation in place of a cfg."""
    from werflow.tools.cfg.reading import is_cfg

    cfgs = [file for file in files if is_cfg(file)]
    if len(cfgs) > 1:
        raise WerflowError(f"{cfgs[0]} and {cfgs[1]} are each a whole experiment. Give one.")
    if not cfgs:
        if overrides:
            raise WerflowError(f"{overrides[0]} changes a cfg. Name one with --configfile.")
        return list(files)
    from werflow.tools.cfg.convert import convert
    from werflow.tools.cfg.staging import stage

    staged, notes = stage(convert(cfgs[0], overrides))
    _say(notes)
    return [staged if file in cfgs else file for file in files]


def import_cfg(
    arguments: Annotated[list[str], typer.Argument(metavar="CFG [--SECTION,FIELD=VALUE]...")],
) -> None:
    """Print a pytorch-kaldi cfg as a werflow config. Needs none of the data."""
    from werflow.tools.cfg.convert import convert
    from werflow.tools.cfg.writing import as_yaml

    overrides, files = split_overrides(arguments)
    if len(files) != 1:
        raise typer.BadParameter("give one cfg, and overrides as --section,field=value.")
    imported = convert(Path(files[0]), overrides)
    _say(imported.notes)
    sys.stdout.buffer.write(as_yaml(imported).encode())
