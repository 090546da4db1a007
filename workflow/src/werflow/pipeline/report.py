"""The charts and the page."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from werflow.corpus.datasets import Reading
from werflow.engine.code import PACKAGE
from werflow.engine.digests import digest_lines
from werflow.engine.inputs import Manifest
from werflow.engine.step import in_order
from werflow.pipeline.data.sets import Corpus
from werflow.pipeline.experiment import Results
from werflow.steps.publish import Alignments
from werflow.steps.report import Charts, Evidence, Report
from werflow.steps.scoring import Errors, Wer

TEMPLATE = PACKAGE / "report/page.html.j2"
AUDIO_LISTS = ("wav.scp", "segments")
MOST_RANKED = 50 * 360_000  # frames, since one job holds all of a set's alignments


def _dataset(corpus: Corpus, name: str) -> Manifest[tuple[str, bool, Reading]]:
    """Audio that features are made from is in the score's key already. Other audio is not."""
    location, heard = corpus.selection(name).location, corpus.uses_audio
    lists = [] if heard else [Path(location, each).expanduser() for each in AUDIO_LISTS]
    digests = (corpus.survey.facts.digest(str(path)) for path in lists if path.is_file())
    dataset = (location, heard, corpus.selection(name).reading)
    return Manifest(digest_lines([repr(dataset), *digests]), lambda: dataset)


def _suspects(experiments: Mapping[str, Results]) -> list[Evidence]:
    """Of the first experiment that aligns. Training and dev sets are aligned already."""
    for each in experiments.values():
        if steps := [step for step in each.on_request if isinstance(step, Alignments)]:
            corpus, tables = each.corpus, {step.at["set"]: step.out.quality for step in steps}
            return [
                Evidence(alignment=tables[name], dataset=_dataset(corpus, name))
                for name in dict.fromkeys([*corpus.config.use.train, *corpus.config.use.dev])
                if name in tables and corpus.frames(name) <= MOST_RANKED
            ]
    return []


def report(
    summary: Wer,
    experiments: Mapping[str, Results],
    scores: Sequence[tuple[Corpus, Errors]],
) -> tuple[Charts, Report]:
    charts = Charts(
        summary=summary.out.json,
        scores=summary.scores,
        epochs={name: each.model.out.epochs for name, each in experiments.items()},
        models=summary.models,
        records=Manifest(summary.key, lambda: {s.record: s.key for s in in_order([summary])}),
    )
    return charts, Report(
        **{name: getattr(charts, name) for name in charts.model_fields_set},
        charts=charts.out.by_name(),
        evidence=[
            Evidence(alignment=step.out.alignment, dataset=_dataset(corpus, str(step.at["set"])))
            for corpus, step in scores
        ],
        suspects=_suspects(experiments),
        template=next(iter(experiments.values())).corpus.survey.file(TEMPLATE),
    )
