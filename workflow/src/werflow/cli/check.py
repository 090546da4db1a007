"""`werflow check`."""

from pathlib import Path
from typing import Annotated

import typer

from werflow.cli.import_cfg import split_overrides, yaml_files
from werflow.errors import Problems


def _some(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def check(
    context: typer.Context,
    configfile: Annotated[
        list[Path] | None,
        typer.Option(help="A config, or a pytorch-kaldi cfg, in place of config/config.yaml."),
    ] = None,
) -> None:
    """Report every problem in the config and the data, without training."""
    from werflow.config.load import load
    from werflow.corpus.chunks import MINUTE
    from werflow.plan.build import build
    from werflow.plan.remote import localise
    from werflow.training.preflight import check_shapes

    overrides, unknown = split_overrides(context.args)
    if unknown:
        raise typer.BadParameter(f"{unknown[0]} is neither an option nor --section,field=value.")
    plan = build(localise(load(yaml_files(configfile or [], overrides)), dry_run=False))
    problems = Problems()
    for name, training in plan.experiments.items():
        with problems.collect(name):
            check_shapes(training)
    problems.raise_errors()
    for warning in plan.warnings:
        print(f"Warning: {warning}")
    lines = []
    for training in plan.experiments.values():
        sets = training.sets
        for name in sets.config.used_sets:
            utterances = sets.utterances(name)
            speakers = len({utterance.speaker for utterance in utterances})
            minutes = sets.frames(name) / MINUTE
            lines.append(
                f"{name}: {_some(len(utterances), 'utterance')}, {_some(speakers, 'speaker')}, "
                f"{minutes:.1f} minutes"
            )
    print(*dict.fromkeys(lines), "No errors found.", sep="\n")
