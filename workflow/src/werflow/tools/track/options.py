"""What the user asked the tracker to do."""

import math
import os
import sys
from dataclasses import dataclass, field
from pathlib import Path

from werflow.common.errors import WerflowError

WER_FILE = Path("results/wer.txt")
TARGETS = (str(WER_FILE), "results/charts/wer.png")  # one job draws every chart


@dataclass(frozen=True)
class TrackOptions:
    repo: str
    branch: str
    workdir: Path
    cores: int
    shas: list[str] = field(default_factory=list)
    merges_only: bool = False
    bisect: bool = False
    command: str | None = None
    share: bool = True
    wer_file: Path = WER_FILE
    links: dict[Path, Path] = field(default_factory=dict)
    restore: Path | None = None
    margin: float = 0.5
    timeout: float | None = None
    github: str | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.margin < math.inf:
            raise WerflowError(f"--margin {self.margin}: give WER points, zero or more.")
        if self.timeout is not None and not 0 < self.timeout < math.inf:
            raise WerflowError(f"--timeout {self.timeout}: give a positive number of seconds.")
        for option, path in [("--wer-file", self.wer_file), *(("--link", p) for p in self.links)]:
            if path.is_absolute() or ".." in path.parts or path.parts[:1] in ((), (".git",)):
                raise WerflowError(f"{option} {path}: give a relative path inside the repository.")
        for place, source in self.links.items():
            if not source.exists():
                raise WerflowError(f"--link {place}: {source} does not exist. Use PATH=SOURCE.")
            if place.parts[0] == "results" or self.wer_file.is_relative_to(place):
                raise WerflowError(
                    f"--link {place}: results are cleared before each commit, so they cannot lie "
                    "in linked data. Link only what the command reads."
                )

    def arguments(self, tree: Path) -> list[str]:
        if self.command:
            return ["sh", "-c", self.command]
        runner = ["snakemake"] if (tree / "Snakefile").exists() else ["werflow", "run"]
        return [sys.executable, "-m", *runner, "--cores", str(self.cores), *TARGETS]


def parse_links(links: list[str]) -> dict[Path, Path]:
    """Places in the tree, and what they link to.

    >>> parse_links(["data=/corpora/an4"])
    {PosixPath('data'): PosixPath('/corpora/an4')}
    """
    pairs = (link.partition("=") for link in links)
    return {
        Path(place): Path(os.path.abspath(os.path.expanduser(source or place)))
        for place, _, source in pairs
    }
