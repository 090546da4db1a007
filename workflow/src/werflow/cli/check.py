"""`werflow check`."""

import typer

from werflow.cli.planned import ConfigFiles, planned
from werflow.errors import Problems


def _some(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def check(context: typer.Context, configfile: ConfigFiles = None) -> None:
    """Report every problem in the config and the data, without training."""
    from werflow.corpus.chunks import MINUTE
    from werflow.training.preflight import check_shapes

    plan = planned(context, configfile, fetch=True)
    problems = Problems()
    for name, corpus in plan.corpora.items():
        with problems.collect(name):
            check_shapes(corpus)
    problems.raise_errors()
    for warning in plan.warnings:
        print(f"Warning: {warning}")
    lines = []
    for corpus in plan.corpora.values():
        for name in corpus.config.used_sets:
            utterances = corpus.utterances(name)
            speakers = len({utterance.speaker for utterance in utterances})
            minutes = corpus.frames(name) / MINUTE
            lines.append(
                f"{name}: {_some(len(utterances), 'utterance')}, {_some(speakers, 'speaker')}, "
                f"{minutes:.1f} minutes"
            )
    print(*dict.fromkeys(lines), "No errors found.", sep="\n")
