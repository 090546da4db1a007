"""`werflow clean`."""

import os
from collections import Counter
from typing import Annotated

import typer
from rich.filesize import decimal

from werflow.cli.planned import ConfigFiles, planned


def clean(
    context: typer.Context,
    configfile: ConfigFiles = None,
    delete: Annotated[bool, typer.Option("--delete", help="Delete what is shown.")] = False,
) -> None:
    """Show what lies in results/work that the config no longer needs, and on request free it.

    That includes the work of experiments that are not in this config. Results always stay, and
    so do superseded ones that were edited by hand, and an experiment's last good model and export.
    """
    from werflow.engine import clean, layout, session, superseded

    if not os.path.isdir(layout.WORK):
        print(f"There is no {layout.WORK} here.")
        return
    if delete:
        session.take_lock()
    paths = clean.unneeded(planned(context, configfile, fetch=False))
    sizes, counts = Counter[str](), Counter[str]()
    for path in paths:
        folder = os.path.join(*path.parts[:3])
        sizes[folder] += path.lstat().st_size
        counts[folder] += 1
    for folder, size in sizes.most_common():
        print(f"{decimal(size):>10}  {counts[folder]:>6} files  {folder}")
    for path, reason in (spared := superseded.spared()).items():
        print(f"Kept: {path} ({reason})")
    if not paths:
        print(f"The config needs all {'else ' if spared else ''}that is here.")
    elif delete:
        clean.remove(paths)
        print(f"Freed {decimal(sizes.total())}.")
    else:
        print(f"`werflow clean --delete` frees these {decimal(sizes.total())}.")
