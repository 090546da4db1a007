"""From a config to every job of the run, having checked the user's files first."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from werflow.config.load import Config
from werflow.engine.digests import Facts
from werflow.errors import Problems
from werflow.kaldi import install
from werflow.plan import production, provenance, recognition, refinements, remote, reporting
from werflow.plan.checks import check_sets
from werflow.plan.code import Code
from werflow.plan.given_hmm import GivenHmm
from werflow.plan.jobs import Job, Jobs
from werflow.plan.layout import FACTS
from werflow.plan.sets import Sets
from werflow.plan.staleness import State, place_and_inspect
from werflow.plan.survey import Survey
from werflow.plan.trained_hmm import TrainedHmm
from werflow.plan.training import Training


@dataclass(frozen=True)
class Plan:
    config: Config
    experiments: dict[str, Training]
    states: dict[Job, State]
    """Every job, inputs first."""
    warnings: list[str]


def _checked(sets: Sets) -> Training:
    hmm = GivenHmm(sets) if sets.config.from_kaldi else TrainedHmm(sets)
    training, problems = Training(sets, hmm), sets.survey.problems
    for _ in range(sets.config.realign):
        training = Training(sets, hmm, teacher=training)
    check_sets(sets)
    hmm.check()
    refinements.check(sets, hmm)
    with problems.collect():
        training.files()
    with problems.collect():
        _ = training.code
    if sets.config.score.map:
        with problems.collect():
            sets.survey.file(sets.config.score.map)
    return training


def _network_results(training: Training) -> list[Job]:
    sets, outputs = training.sets, training.config.model.outputs
    results = [training.publish()]
    for index, output in enumerate(sets.config.decoded_outputs):
        name = f"{sets.name}.{output}" if index else sets.name
        results += recognition.scores(sets, recognition.network_system(training, name, output))
    for output in (name for name in outputs if outputs[name].save):
        for name in sets.config.decoded_sets:
            parts = {"scores": [training.scores(chunk, output) for chunk in sets.chunks(name)]}
            results.append(sets.add("save_output", {"set": name, "output": output}, parts))
    return results


def _gmm_results(experiments: dict[str, Training]) -> list[Job]:
    """One system for each distinct GMM, graph and data, with its first experiment's settings."""
    results: list[Job] = []
    seen: set[tuple[str, ...]] = set()
    for name, training in experiments.items():
        hmm, config = training.hmm, training.config
        if isinstance(hmm, TrainedHmm) and config.gmm.decode:
            graph = partial(hmm.graph, label=None)
            identity = (graph(name).graph.digest, *map(training.sets.location, config.decoded_sets))
            if identity not in seen:
                system = recognition.single_system(
                    training.sets,
                    f"gmm.{name}" if seen else "gmm",
                    "gmm.model",
                    hmm.lattices,
                    graph,
                )
                results += recognition.scores(training.sets, system)
                seen.add(identity)
    return results


def _add_summary(jobs: Jobs, config: Config, experiments: dict[str, Training]) -> Job:
    results = [job for training in experiments.values() for job in _network_results(training)]
    for name, members in config.settings.combine.items():
        results += refinements.combination(name, [experiments[member] for member in members])
    results += _gmm_results(experiments)
    inputs = {
        "models": {
            j.claims[0]["owner"]: j["model"] for j in results if j.rule.name == "publish_model"
        },
        "others": [job[name] for job in results for name in job.rule.files],
        "scores": [job["score"] for job in results if job.rule.name == "score"],
    }
    return jobs.add("wer", {}, inputs, {"provenance": provenance.of_run(experiments)})


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A large corpus is millions of lasting objects, which Python would search again and again."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@_collector_paused()
def build(config: Config) -> Plan:
    """Raises one error that lists every problem found."""
    facts, problems = Facts(FACTS / "facts.json"), Problems()
    survey, jobs = Survey(facts, problems), Jobs(Code(facts))
    try:
        if root := install.user_root(config.settings.kaldi):
            with problems.collect():
                install.program_folders(root)
        experiments = {
            name: _checked(Sets(name, experiment, survey, jobs))
            for name, experiment in config.experiments.items()
        }
        problems.raise_errors()
        summary = _add_summary(jobs, config, experiments)
        production.add_exports(experiments)
        reporting.add_report(jobs, experiments, summary)
        remote.add_upload(jobs, config)
        return Plan(config, experiments, place_and_inspect(list(jobs), facts), problems.warnings)
    finally:
        facts.save()
