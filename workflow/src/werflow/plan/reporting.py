"""The jobs that draw the charts and write the report."""

from pathlib import Path
from typing import Any

from werflow.engine.digests import digest_lines
from werflow.plan.code import SOURCE
from werflow.plan.jobs import Given, Job, Jobs
from werflow.plan.layout import MONITOR, record_file
from werflow.plan.sets import Sets
from werflow.plan.training import Training

TEMPLATE = SOURCE / "werflow/report/page.html.j2"
AUDIO_LISTS = ("wav.scp", "segments")


def _run(made: list[Job]) -> dict[str, Any]:
    """The fields of a `report.run.Run`. Times and samples are no reason to draw again."""
    models = {job.claims[0]["owner"]: job for job in made if job.rule.name == "publish_model"}
    return {
        "score_files": [job["score"] for job in made if job.rule.name == "score"],
        "epoch_files": {name: job["epochs"] for name, job in models.items()},
        "model_files": {name: job["model"] for name, job in models.items()},
        "record_files": Given("", lambda: {record_file(job.log): job.key for job in made}),
        "monitor": Given("", lambda: MONITOR),
    }


def _dataset(sets: Sets, name: str) -> Given:
    """Audio that features are made from is in the score's key already. Other audio is not."""
    location = sets.location(name)
    lists = [] if sets.uses_audio else [Path(location, each).expanduser() for each in AUDIO_LISTS]
    digest = digest_lines(sets.survey.facts.digest(str(path)) for path in lists if path.is_file())
    return Given(digest, lambda: {"location": location, "commands": sets.uses_audio})


def _evidence(score: Job, experiments: dict[str, Training]) -> dict[str, Any]:
    # A system's name need not be an experiment's, but its lattices belong to one.
    decoded = score.inputs["lattices"][0][0].job.claims
    name = score.claims[0]["set"]
    owners = [claim["owner"] for claim in decoded if claim["set"] == name]
    owner = score.claims[0]["owner"]
    sets = experiments[owner if owner in owners else owners[0]].sets
    return {"alignment": score["alignment"], "dataset": _dataset(sets, name)}


def add_report(jobs: Jobs, experiments: dict[str, Training], summary: Job) -> None:
    made = list(jobs)
    made = made[: made.index(summary) + 1]
    # The summary comes first: it leads Snakemake through the epochs in order.
    shared = {"summary": summary["json"], "run": _run(made)}
    charts = jobs.add("charts", {}, shared)
    inputs = {
        "charts": {name: charts[name] for name in charts.rule.files},
        "evidence": [_evidence(job, experiments) for job in made if job.rule.name == "score"],
        "template": next(iter(experiments.values())).sets.survey.file(TEMPLATE),
    }
    jobs.add("report", {}, shared | inputs)
