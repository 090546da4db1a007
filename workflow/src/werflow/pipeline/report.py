"""The charts, the clips and the page."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from werflow.corpus.datasets import Reading
from werflow.engine.code import PACKAGE
from werflow.engine.digests import digest_lines
from werflow.engine.inputs import File, Manifest
from werflow.engine.step import in_order
from werflow.pipeline.data.sets import Corpus
from werflow.pipeline.experiment import PlannedExperiment, Table
from werflow.steps.conditions import Conditions
from werflow.steps.publish import Alignments
from werflow.steps.report import Charts, Clips, ClipSource, Report
from werflow.steps.scoring import Curve, Errors, Wer

TEMPLATE = PACKAGE / "report/page.html.j2"
AUDIO_LISTS = ("wav.scp", "segments")
MOST_RANKED = 50 * 360_000  # frames, since one job holds all of a set's alignments


def _dataset(corpus: Corpus, name: str) -> Manifest[tuple[str, bool, Reading]]:
    """Where a set's audio is. If features are made from it, the score's key has it already."""
    location, uses_audio = corpus.selection(name).location, corpus.uses_audio
    lists = [] if uses_audio else [Path(location, file).expanduser() for file in AUDIO_LISTS]
    digests = (corpus.survey.facts.digest(str(path)) for path in lists if path.is_file())
    dataset = (location, uses_audio, corpus.selection(name).reading)
    return Manifest(digest_lines([repr(dataset), *digests]), lambda: dataset, kind="dataset")


def _qualities(experiments: Mapping[str, PlannedExperiment]) -> list[ClipSource]:
    """The `quality.csv` of each training and dev set, from the first experiment that aligns."""
    for experiment in experiments.values():
        if steps := [step for step in experiment.on_request if isinstance(step, Alignments)]:
            corpus, tables = experiment.corpus, {step.at["set"]: step.out.quality for step in steps}
            return [
                ClipSource(table=tables[name], dataset=_dataset(corpus, name))
                for name in dict.fromkeys([*corpus.config.use.train, *corpus.config.use.dev])
                if name in tables and corpus.frames(name) <= MOST_RANKED
            ]
    return []


def _tables(experiments: Mapping[str, PlannedExperiment], kind: type[Table]) -> dict[str, File]:
    """Each experiment's table of this kind, if its config asks for one."""
    return {
        name: step.out.table
        for name, planned in experiments.items()
        for step in planned.tables
        if isinstance(step, kind)
    }


def report(
    summary: Wer,
    experiments: Mapping[str, PlannedExperiment],
    scores: Sequence[tuple[Corpus, Errors]],
) -> tuple[Charts, Clips, Report]:
    """Plan the report's three steps."""
    charts = Charts(
        summary=summary.out.json,
        scores=summary.scores,
        epochs={name: planned.model.out.epochs for name, planned in experiments.items()},
        models=summary.models,
        records=Manifest(
            summary.key, lambda: {s.record: s.key for s in in_order([summary])}, kind="records"
        ),
    )
    clips = Clips(
        alignments=[
            ClipSource(table=step.out.alignment, dataset=_dataset(corpus, str(step.at["set"])))
            for corpus, step in scores
        ],
        qualities=_qualities(experiments),
    )
    page = Report(
        **{name: getattr(charts, name) for name in charts.model_fields_set},
        charts=charts.out.by_name(),
        alignments=[source.table for source in clips.alignments],
        qualities=[source.table for source in clips.qualities],
        clip_index=clips.out.index,
        conditions=_tables(experiments, Conditions),
        curves=_tables(experiments, Curve),
        template=next(iter(experiments.values())).corpus.survey.file(TEMPLATE),
    )
    return charts, clips, page
