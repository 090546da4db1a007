"""What the commands that plan without running share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from werflow.cli.import_cfg import split_overrides, yaml_files

if TYPE_CHECKING:
    from werflow.pipeline.build import Pipeline

ConfigFiles = Annotated[
    list[Path] | None,
    typer.Option(help="A config, or a pytorch-kaldi cfg, in place of config/config.yaml."),
]


def planned(context: typer.Context, files: list[Path] | None, fetch: bool) -> "Pipeline":
    """The pipeline for the config, built without running it. `fetch` allows downloads."""
    from werflow.pipeline.build import plan

    overrides, unknown = split_overrides(context.args)
    if unknown:
        raise typer.BadParameter(f"{unknown[0]} is neither an option nor --section,field=value.")
    return plan(list(map(str, yaml_files(files or [], overrides))), {}, dry_run=not fetch)
