"""`werflow check`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import typer

from werflow.cli.planned import ConfigFiles, planned
from werflow.common.errors import counted

if TYPE_CHECKING:
    from werflow.pipeline.data.sets import Corpus


def _summary(corpus: "Corpus", name: str) -> Iterator[str]:
    from werflow.corpus.chunks import MINUTE

    utterances = corpus.utterances(name)
    speakers = len({utterance.speaker for utterance in utterances})
    yield (
        f"{name}: {counted(len(utterances), 'utterance')}, {counted(speakers, 'speaker')}, "
        f"{corpus.frames(name) / MINUTE:.1f} minutes"
    )
    yield from (f"  left out: {fault}" for fault in corpus.faults(name).culprits)


def check(context: typer.Context, configfile: ConfigFiles = None) -> None:
    """Report every problem in the config and the data, without training."""
    from werflow.cli.preflight import check_shapes
    from werflow.pipeline.rehearsal import rehearse

    plan = planned(context, configfile, fetch=True)
    problems = next(iter(plan.corpora.values())).survey.problems
    for name, corpus in plan.corpora.items():
        with problems.collect(name):
            check_shapes(rehearse(corpus, lambda: plan.programs(False)))
    problems.raise_errors()
    for warning in problems.warnings:
        print(f"Warning: {warning}")
    lines = (
        line
        for corpus in plan.corpora.values()
        for name in corpus.config.read_sets
        for line in _summary(corpus, name)
    )
    print(*dict.fromkeys(lines), "No errors found.", sep="\n")
