"""What the config's URLs stand for on disk, and the run of Snakemake that fetches them.

The plan reads the data while the Snakefile is parsed, so downloads cannot be jobs of that DAG.
"""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from werflow.common import locks
from werflow.common.errors import Problems, WerflowError
from werflow.common.files import read_json
from werflow.common.redact import redact
from werflow.engine.digests import digest_value
from werflow.engine.layout import DOWNLOADS, SOURCE

FORMAT = 1
ORDERS = "WERFLOW_DOWNLOADS"  # URLs may hold logins, so they reach no file or command line
PARALLEL = 4


@dataclass(frozen=True)
class Download:
    url: str
    sha256: str | None = None
    unpack: bool = False
    ref: str | None = None
    """Set for a git repository."""
    stamp: str | None = None
    """The state of a `file://` source, which can be watched at no cost."""

    @property
    def name(self) -> str:
        """With a checksum, another mirror or a newly signed URL is the same download."""
        return digest_value([self.sha256 or self.url, self.unpack, self.ref])[:16]

    @property
    def content(self) -> Path:
        """The file, the unpacked archive or the checked-out tree."""
        return Path(DOWNLOADS, self.name, "content")

    @property
    def record(self) -> Path:
        """Written last: without it, the content does not count."""
        return Path(DOWNLOADS, self.name, "record.json")

    @property
    def log(self) -> Path:
        return Path(DOWNLOADS, self.name, "error.log")

    @property
    def shown(self) -> str:
        return redact(self.url) + (f" at {self.ref}" if self.ref else "")

    def recorded(self) -> dict[str, Any]:
        with suppress(OSError, ValueError):
            record = read_json(self.record)
            if isinstance(record, dict) and record.get("format") == FORMAT:
                return record
        return {}

    def in_place(self) -> bool:
        record = self.recorded()
        return bool(record) and record["stamp"] == self.stamp and self.content.exists()


def ordered() -> dict[str, Download]:
    """What `fetch` has asked this process for, by name."""
    downloads = (Download(**order) for order in json.loads(os.environ[ORDERS]))
    return {download.name: download for download in downloads}


def _snakemake(downloads: Sequence[Download], lock: int) -> subprocess.CompletedProcess[str]:
    # The user's profile is for the workflow proper, and might send these jobs to a cluster.
    environment = {k: v for k, v in os.environ.items() if k != "SNAKEMAKE_PROFILE"}
    environment[ORDERS] = json.dumps([asdict(download) for download in downloads])
    environment["PYTHONPATH"] = os.pathsep.join(
        filter(None, [str(SOURCE), os.environ.get("PYTHONPATH")])
    )
    command = [sys.executable, "-P", "-m", "snakemake", "--workflow-profile=none"]
    command += [f"--snakefile={Path(__file__).with_suffix('.smk')}", f"--cores={PARALLEL}"]
    command += ["--scheduler=greedy", "--nolock", "--ignore-incomplete", "--keep-going"]
    return subprocess.run(
        command,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=2,  # the jobs' progress
        stderr=subprocess.PIPE,
        pass_fds=[lock],
        text=True,
        errors="replace",
        check=False,
    )


def fetch(downloads: Sequence[Download]) -> None:
    """Bring those that are not in place. Raises one error that lists every failure."""
    Path(DOWNLOADS).mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            lock = stack.enter_context(locks.holding(Path(DOWNLOADS, "lock"), 0))
        except BlockingIOError:
            print("Waiting for another run's downloads in this folder.", file=sys.stderr)
            lock = stack.enter_context(locks.holding(Path(DOWNLOADS, "lock")))
        if not (missing := [download for download in downloads if not download.in_place()]):
            return
        for download in missing:
            download.record.unlink(missing_ok=True)
            download.log.unlink(missing_ok=True)
        done, problems = _snakemake(missing, lock), Problems()
        for failed in (download for download in missing if not download.in_place()):
            if failed.log.exists():
                cause = failed.log.read_text(encoding="utf-8").strip()
                problems.error(cause or f"{failed.shown}: the download was killed. Run again.")
    problems.raise_errors()
    if done.returncode:
        raise WerflowError(f"The downloads were stopped:\n{redact(done.stderr[-2000:])}")
