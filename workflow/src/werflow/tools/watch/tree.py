"""Finding the experiments under a folder."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path

from werflow.common.errors import WerflowError
from werflow.tools.watch.curves import WatchedExperiment
from werflow.tools.watch.sources import JsonLinesSource, MetricsFile, SpinnSource

METRICS_FILE = "metrics.jsonl"
SKIPPED = {".git", ".snakemake", ".venv"}
REST_PER_SEARCH = 10  # a tree that holds a corpus is slow to walk, so it is walked less often


class Tree:
    """The experiments under `root`, each named by the path of its folder."""

    def __init__(self, root: Path, suffix: str, warn: Callable[[str], None]) -> None:
        if not root.is_dir():
            raise WerflowError(f"{root}: no such folder. Name one that holds the experiments.")
        if not suffix:
            raise WerflowError("--suffix cannot be empty. SPINN's files end in .metric.")
        self.root = Path(os.path.abspath(root))
        self._suffix = suffix
        self._warn = warn
        self._sources: dict[Path, MetricsFile] = {}
        self._next_search = time.monotonic()

    def poll(self) -> dict[str, WatchedExperiment]:
        """Read what is new, and return every experiment that has a point."""
        if (start := time.monotonic()) >= self._next_search:
            paths = sorted(self._search())
            self._next_search = start + REST_PER_SEARCH * (time.monotonic() - start)
            self._sources = {path: self._sources.get(path) or self._open(path) for path in paths}
        experiments: dict[str, WatchedExperiment] = {}
        for path, source in self._sources.items():
            source.poll()
            if source.curves:
                name = self._name(path.parent)
                known = experiments.get(name, WatchedExperiment({}))
                curves = known.curves | source.curves
                experiments[name] = WatchedExperiment(curves, source.position or known.position)
        return experiments

    def _open(self, path: Path) -> MetricsFile:
        if path.name == METRICS_FILE:
            return JsonLinesSource(path, self._warn)
        metric = path.name.removesuffix(self._suffix).rstrip(".") or path.name
        return SpinnSource(path, self._warn, _unicode(metric))

    def _name(self, folder: Path) -> str:
        if folder == self.root and not (folder / folder.name).exists():
            return _unicode(folder.name)
        return _unicode(folder.relative_to(self.root).as_posix())

    def _search(self) -> Iterator[Path]:
        """The metrics files.

        Links are followed, as `results` is often one, but after real names.
        """
        folders, seen = deque([str(self.root)]), set()
        while folders:
            folder = folders.popleft()
            if (real := os.path.realpath(folder)) in seen:
                continue
            seen.add(real)
            for entry in self._entries(folder):
                if _holds(entry.is_dir):
                    if not _is_skipped(folder, entry.name):
                        (folders.append if entry.is_symlink() else folders.appendleft)(entry.path)
                elif self._is_metrics(entry.name) and _holds(entry.is_file):
                    yield Path(entry.path)

    def _is_metrics(self, name: str) -> bool:
        return name == METRICS_FILE or name.endswith(self._suffix)

    def _entries(self, folder: str) -> list[os.DirEntry[str]]:
        try:
            return sorted(os.scandir(folder), key=lambda entry: entry.name)
        except FileNotFoundError:
            return []
        except OSError as error:
            self._warn(f"{folder}: cannot be searched ({error.strerror}).")
            return []


def _is_skipped(parent: str, name: str) -> bool:
    return name in SKIPPED or (name == "work" and os.path.basename(parent) == "results")


def _holds(check: Callable[[], bool]) -> bool:
    try:
        return check()
    except OSError:  # a link that loops, or that points where we may not look
        return False


def _unicode(name: str) -> str:
    """A file name that is not UTF-8, spelled so that it can be printed and sent."""
    return os.fsencode(name).decode(errors="backslashreplace")
