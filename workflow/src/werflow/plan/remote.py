"""Downloads and the upload."""

from werflow.config.load import Config
from werflow.plan.jobs import Jobs


def localise(config: Config, dry_run: bool) -> Config:
    return config


def add_upload(jobs: Jobs, config: Config) -> None:
    pass
