"""Charts and the report."""

from werflow.plan.jobs import Job, Jobs
from werflow.plan.training import Training


def add_report(jobs: Jobs, experiments: dict[str, Training], summary: Job) -> None:
    pass
