"""`python -m werflow.remote.bring NAME`: fetch one of the config's URLs or repositories."""

import re
import sys
from pathlib import Path

from werflow.common.errors import WerflowError
from werflow.common.files import read_lines, write_json, write_text
from werflow.common.redact import redact
from werflow.remote.downloads import FORMAT, Download, ordered
from werflow.remote.storage import checkout, fetch, unpack

_SCP_LINE = re.compile(r"\s*(\S+)\s+([\"']?)(.+?)((?::\d+)?(?:\[[\d:, ]*\])?)\2\s*")


def _say(line: str) -> None:
    print(line, flush=True)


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
            if found := next(filter(Path.is_file, (base / path for base in bases)), None):
                line = f"{key} {found}{position}"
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


def bring(download: Download) -> None:
    _say(f"Fetching {download.shown}")
    commit = None
    if download.ref:
        commit = checkout(download.url, download.ref, download.content)
    elif download.unpack:
        _bring_archive(download)
    else:
        fetch(download.url, download.content, download.sha256, _say)
    facts = {"url": redact(download.url), "ref": download.ref, "commit": commit}
    write_json(download.record, {"format": FORMAT, **facts, "stamp": download.stamp})


if __name__ == "__main__":
    try:
        bring(ordered()[sys.argv[1]])
    except (WerflowError, OSError) as error:
        sys.exit(redact(str(error)))
