"""Summaries to Cloud Storage."""

from pathlib import Path

from werflow.bench import table
from werflow.errors import WerflowError
from werflow.storage import upload
from werflow.storage.objects import split_url


def check_bucket(url: str) -> None:
    try:
        split_url(url)
    except WerflowError as error:
        raise WerflowError(f"--upload: {error}") from None


def send(summary: Path, url: str) -> str:
    """Only the summary: logs and stacks may name the machine."""
    destination = f"{url.rstrip('/')}/{table.read(summary).id}"
    upload(summary.parent, [summary], destination, summary.with_name("upload.json"))
    return f"{destination}/{summary.name}"
