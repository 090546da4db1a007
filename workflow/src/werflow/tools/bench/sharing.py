"""Summaries to Cloud Storage."""

from pathlib import Path

from werflow.common.errors import WerflowError
from werflow.remote.storage import upload
from werflow.remote.storage.objects import split_url
from werflow.tools.bench import table


def check_bucket(url: str) -> None:
    try:
        split_url(url)
    except WerflowError as error:
        raise WerflowError(f"--upload: {error}") from None


def send(summary: Path, url: str) -> str:
    """Upload a summary and return its URL. Logs and stacks stay, as they may name the machine."""
    destination = f"{url.rstrip('/')}/{table.read(summary).id}"
    upload(summary.parent, [summary], destination, summary.with_name("upload.json"))
    return f"{destination}/{summary.name}"
