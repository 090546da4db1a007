"""From a config to every step of the run, having checked the user's files first."""

import gc
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial

from werflow.common.errors import Problems, WerflowError
from werflow.common.screen import screen
from werflow.config.load import Config, load, resolve
from werflow.config.merge import Tree
from werflow.config.presets.speech import TrainingSpeech
from werflow.config.teaching import SUPERVISED, share_name
from werflow.corpus.chunks import MINUTE
from werflow.corpus.datasets import has_only_features
from werflow.engine import code
from werflow.engine.digests import FileCache
from werflow.engine.layout import CACHE, RESULTS
from werflow.engine.plan import Plan
from werflow.engine.step import Result
from werflow.kaldi import install
from werflow.pipeline import provenance, publish
from werflow.pipeline.baseline import baselines
from werflow.pipeline.checks import check
from werflow.pipeline.data.kaldi_experiment import brings_chain_graph
from werflow.pipeline.data.sets import Corpus
from werflow.pipeline.data.sources import FRAMES_PER_SECOND
from werflow.pipeline.data.survey import Survey
from werflow.pipeline.decoding import combine
from werflow.pipeline.experiment import PlannedExperiment, experiment
from werflow.pipeline.pretrained import with_layers
from werflow.pipeline.report import report
from werflow.pipeline.scoring import Scored, score
from werflow.remote.localise import localise
from werflow.steps.publish import Upload
from werflow.steps.scoring import Curve, CurvePoint, Errors, Wer

_NEEDS_GMMS = "It is made for an experiment of the config whose GMMs are trained here"
ABSENT = {
    "upload": "There is nowhere to upload to. Add `upload: gs://bucket/prefix` to the config.",
    "arpa": "There is no such ARPA file. It is made for an experiment with `lm: {text: [...]}`.",
    "lang": f"There is no such lang folder. {_NEEDS_GMMS}.",
    "curve": "There is no such curve. Add `curve: [0.25, 0.5]` to the experiment.",
    "list_labels": "There are no such labels. They are made for `use: {untranscribed: [SET]}`.",
    "alignments": f"There are no such alignments. {_NEEDS_GMMS}, and a set with transcripts.",
}


@dataclass(frozen=True, kw_only=True)
class Pipeline(Plan):
    """The plan of a run, with each experiment's corpus."""

    corpora: Mapping[str, Corpus]
    """Each experiment's corpus, by the experiment's name."""


def _combinations(config: Config, experiments: Mapping[str, PlannedExperiment]) -> Iterator[Scored]:
    """Plan the systems that `combine` asks for."""
    for name, members in config.settings.combine.items():
        for member in (member for member in members if not experiments[member].systems):
            raise WerflowError(f"combine.{name}: {member!r} has no decoded output.")
        yield score(combine(name, [experiments[m].systems[0].system for m in members]))


def _gmms(experiments: Mapping[str, PlannedExperiment]) -> dict[str, Scored]:
    """One system for each distinct GMM, graph and data, under its first experiment."""
    distinct: dict[object, tuple[str, Scored]] = {}
    for name, planned in experiments.items():
        if gmm := planned.gmm:
            graphs = (graph.hclg.digest for graph in gmm.graphs.values())
            identity = (*graphs, *map(planned.corpus.usable, gmm.graphs))
            if identity not in distinct:
                distinct[identity] = (
                    name,
                    score(replace(gmm, name=f"gmm.{name}") if distinct else gmm),
                )
    return dict(distinct.values())


def _kaldi(configured: str | None, deployed: bool) -> list[str]:
    """The folders of Kaldi's programs. None are needed where a job's environment brings them."""
    in_environment = deployed and not install.user_root(configured)
    return [] if in_environment else install.locate(configured, screen.say)


def _curve(name: str, experiments: Mapping[str, PlannedExperiment]) -> Curve:
    """Plan the table of an experiment's errors at the shares in its `curve`, and at all."""
    config = experiments[name].corpus.config
    whole = f"{name}.{SUPERVISED}" if config.teacher else name
    points = [experiments[n] for n in (*(share_name(name, share) for share in config.curve), whole)]
    return Curve(
        at={"system": name},
        points=[
            CurvePoint(
                minutes=round(point.corpus.frames(*config.use.train) / MINUTE, 1),
                scores=[
                    step.out.score for first in point.systems[:1] for step in first.sets.values()
                ],
            )
            for point in points
        ],
    )


def _experiments(corpora: Mapping[str, Corpus]) -> dict[str, PlannedExperiment]:
    """Plan every experiment, each after its teacher."""

    @cache
    def planned(name: str) -> PlannedExperiment:
        teacher = corpora[name].config.teacher
        return experiment(name, corpora[name], planned(teacher).teacher if teacher else None)

    experiments = {name: planned(name) for name in corpora}
    for name in (name for name in corpora if corpora[name].config.curve):
        experiments[name].tables.append(_curve(name, experiments))
    return experiments


def _pipeline(config: Config, corpora: Mapping[str, Corpus], warnings: list[str]) -> Pipeline:
    """Plan every experiment, and the summary and report that join them."""
    experiments = _experiments(corpora)
    gmms = _gmms(experiments)
    systems = [scored for planned in experiments.values() for scored in planned.systems]
    systems += [*_combinations(config, experiments), *gmms.values()]
    published = baselines(corpora)
    judged: list[tuple[Corpus, Errors]] = [
        *((scored.system.corpus, step) for scored in systems for step in scored.sets.values()),
        *((planned.corpus, step) for planned in experiments.values() for step in planned.runtime),
        *((corpora[name], step) for name, steps in published.items() for step in steps),
    ]
    scores = [step for _, step in judged]
    saved = [step for planned in experiments.values() for step in planned.saved]
    tables = [step for planned in experiments.values() for step in planned.tables]
    summary = Wer(
        models={name: planned.model.out.model for name, planned in experiments.items()},
        scores=[step.out.score for step in scores],
        saved=[*(step.out.ark for step in saved), *(step.out.table for step in tables)],
        provenance=provenance.of_run(experiments),
    )
    results: list[Result] = [
        *(planned.model for planned in experiments.values()),
        *scores,
        *saved,
        *tables,
        summary,
    ]
    charts, clips, page = report(summary, experiments, judged)
    results += [charts, page]
    if url := config.settings.upload:
        sent = [file for step in results for file in step.every_output]
        sent += [clips.out.folder] if config.settings.upload_clips else []
        results.append(Upload(files=sent, upload=url))
    results.append(clips)
    results += [step for planned in experiments.values() for step in planned.on_request]
    results += [step for scored in gmms.values() for step in publish.lattices(scored.system)]
    return Pipeline(
        results=results,
        experiments={
            name: [
                planned.model,
                *(step for scored in planned.systems for step in scored.sets.values()),
                *(gmms[name].sets.values() if name in gmms else ()),
                *planned.runtime,
                *published.get(name, ()),
                *planned.saved,
                *planned.tables,
                *planned.on_request,
            ]
            for name, planned in experiments.items()
        },
        systems=[*experiments, *config.settings.combine, "gmm"],
        absent=ABSENT,
        warnings=warnings,
        side_by_side=len(experiments) if config.settings.search else 1,
        programs=partial(_kaldi, config.settings.kaldi),
        corpora=corpora,
    )


def _corpus(config: Config, name: str, survey: Survey) -> Corpus:
    """An experiment's corpus, under the settings that its preset chooses for that speech."""
    experiment = config.experiments[name]
    audio = not has_only_features(experiment.datasets[experiment.use.train[0]].dir)
    speech = TrainingSpeech(audio=audio, chain_graph=brings_chain_graph(experiment, survey))
    corpus = Corpus(config.sized(name, speech), survey)
    try:
        hours = corpus.frames(*experiment.use.learnt_from) / FRAMES_PER_SECOND / 3600
    except WerflowError:  # the checks report it, among the other faults
        return corpus
    return Corpus(with_layers(config.sized(name, replace(speech, hours=hours)), survey), survey)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Pause garbage collection, which would search a corpus's millions of objects repeatedly."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()  # moves them to the oldest generation, unsearched
        gc.unfreeze()
        gc.enable()


@_collector_paused()
def build(config: Config) -> Pipeline:
    """Check the user's files and plan the run. Raises one error that lists every problem."""
    survey = Survey(FileCache(CACHE / "facts.json"), Problems())
    try:
        if root := install.user_root(config.settings.kaldi):
            with survey.problems.collect():
                install.program_folders(root)
        corpora = {name: _corpus(config, name, survey) for name in config.experiments}
        for corpus in corpora.values():
            check(corpus)
        survey.problems.raise_errors()
        pipeline = _pipeline(config, corpora, survey.problems.warnings)
        _ = pipeline.steps  # keys every step, while what that learns can still be saved
        return pipeline
    finally:
        survey.facts.save()
        code.facts().save()


def plan(files: Sequence[str] | None, overrides: Tree, dry_run: bool) -> Pipeline:
    """Load the config, fetch its URLs and plan the run. The Snakefile calls this."""
    try:
        config = resolve(overrides) if files is None else load(files, overrides)
        return build(localise(config, dry_run))
    except WerflowError as error:
        if not os.path.exists(f"{RESULTS}/wer.txt"):
            raise
        raise WerflowError(
            f"{error}\nNothing was run or changed: what is in {RESULTS}/ is an earlier run's."
        ) from None
