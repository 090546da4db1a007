"""Fetching the config's URLs and repositories.

The plan reads the data while the Snakefile is parsed, so downloads cannot be jobs of its DAG.
"""

import re
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from multiprocessing.pool import ThreadPool
from pathlib import Path

from werflow.common import locks
from werflow.common.errors import Problems, WerflowError
from werflow.common.files import read_lines, write_json, write_text
from werflow.common.redact import redact
from werflow.engine.layout import DOWNLOADS
from werflow.remote.downloads import FORMAT, Download
from werflow.remote.storage import checkout, fetch, unpack

PARALLEL = 4
_SCP_LINE = re.compile(r"\s*(\S+)\s+([\"']?)(.+?)((?::\d+)?(?:\[[\d:, ]*\])?)\2\s*")


def _say(line: str) -> None:
    sys.stderr.write(f"{line}\n")  # in one piece, since threads share it


def _anchor(scp: Path, root: Path) -> None:
    """Make the paths in an archive's scp file start at the working folder, as all others do."""
    bases = [folder for folder in reversed(scp.parents) if folder.is_relative_to(root)]
    lines = []
    for number, line in read_lines(scp):
        if line.rstrip().rstrip("\"'").endswith("|"):
            raise WerflowError(
                f"{scp.relative_to(root)}:{number}: commands from a download are not run. If you "
                "trust them, unpack the archive yourself and name the folder."
            )
        if match := _SCP_LINE.fullmatch(line):
            key, _, path, position = match.groups()
            if local := next(filter(Path.is_file, (base / path for base in bases)), None):
                line = f"{key} {local}{position}"
        lines.append(f"{line}\n")
    write_text(scp, "".join(lines))


def _bring_archive(download: Download) -> None:
    archive = download.content.with_name("archive")
    fetch(download.url, archive, download.sha256, _say)
    _say(f"{download.shown}: unpacking")
    try:
        unpack(archive, download.content)
        for scp in sorted(filter(Path.is_file, download.content.rglob("[!.]*.scp"))):
            _anchor(scp, download.content)
    except WerflowError as error:
        reason = str(error).removeprefix(f"{archive}: ")
        raise WerflowError(f"{download.shown}: {reason}") from None
    finally:
        archive.unlink()


def _bring(download: Download) -> None:
    download.record.unlink(missing_ok=True)
    _say(f"Fetching {download.shown}")
    commit = None
    if download.ref:
        commit = checkout(download.url, download.ref, download.content)
    elif download.unpack:
        _bring_archive(download)
    else:
        fetch(download.url, download.content, download.sha256, _say)
    source = {"url": redact(download.url), "ref": download.ref, "commit": commit}
    write_json(download.record, {"format": FORMAT, **source, "stamp": download.stamp})


def _failure(download: Download) -> str | None:
    """Bring a download, and return what went wrong, if anything did."""
    try:
        _bring(download)
    except Exception as error:  # a traceback could show a login
        expected = isinstance(error, WerflowError | OSError)
        return redact(str(error) if expected else f"{download.shown}: {error!r}")
    return None


def bring(downloads: Sequence[Download]) -> None:
    """Fetch the downloads that are not in place. Raises one error that lists every failure."""
    Path(DOWNLOADS).mkdir(parents=True, exist_ok=True)
    lock, problems = Path(DOWNLOADS, "lock"), Problems()
    with ExitStack() as stack:
        try:
            stack.enter_context(locks.holding(lock, 0))
        except BlockingIOError:
            _say("Waiting for another run's downloads in this folder.")
            stack.enter_context(locks.holding(lock))
        missing = [download for download in downloads if not download.in_place()]
        with ThreadPool(PARALLEL) as pool:  # of daemons, so that Ctrl-C waits for no download
            for failure in filter(None, pool.map(_failure, missing, chunksize=1)):
                problems.error(failure)
    problems.raise_errors()
