"""Local paths for the config's URLs."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote

from pydantic import BaseModel, JsonValue

from werflow.common.errors import Problems, WerflowError, suggest
from werflow.common.redact import redact
from werflow.config.experiment import Experiment
from werflow.config.load import Config
from werflow.config.remote import Link, Repository, is_url
from werflow.engine.digests import stamp
from werflow.models.pretrained.catalogue import wanted_models
from werflow.models.pretrained.hub import at_hand
from werflow.remote.downloads import Download

RESTORE = "WERFLOW_RESTORE"
FILES = ("lexicon", "lm", "text", "replaces", "pretrained")
FOLDERS = ("dir", "alignments", "graph")
MANIFESTS = (".csv", ".tsv", ".xlsx")

Change = Callable[[str, str, bool], str]
"""From a key's dotted name, its value, and whether it names a folder, to its new value."""


class _Local(str):
    """A path that remembers the URL for which it stands."""

    url: str

    @classmethod
    def of(cls, path: Path, url: str) -> Self:
        self = cls(path)
        self.url = url
        return self


class _Importable(str):
    """An entry of `sys.path` that remembers the repository in which it lies."""

    name: str
    download: Download


def _changed(value: Any, change: Change, key: str = "", field: str = "") -> Any:
    """A copy, with `change` applied to each value that may be a URL."""
    if isinstance(value, str):
        return change(key, value, field in FOLDERS) if field in FILES + FOLDERS else value
    if isinstance(value, list) and field in FILES:
        return [_changed(item, change, key, field) for item in value]
    if isinstance(value, dict):
        return {name: _changed(v, change, f"{key}.{name}", field) for name, v in value.items()}
    if not isinstance(value, BaseModel) or key == "model":
        return value
    new = {n: _changed(v, change, f"{key}.{n}".lstrip("."), n) for n, v in value}
    # An update counts as set by the user, which decides what a network inherits.
    return value.model_copy(update={n: v for n, v in new.items() if n in value.model_fields_set})


def _in_use(experiment: Experiment, change: Change) -> Experiment:
    """Change all but the sets that have no role, which are never fetched or read."""
    used = {name: experiment.datasets[name] for name in experiment.read_sets}
    new = _changed(experiment.model_copy(update={"datasets": used}), change)
    return new.model_copy(update={"datasets": experiment.datasets | new.datasets})


def as_written(experiment: Experiment) -> Experiment:
    """A localised experiment, with its URLs back in their places."""
    return _changed(experiment, lambda _, v, __: v.url if isinstance(v, _Local) else v)


def _file_of(url: str) -> Path:
    path = Path(unquote(url.removeprefix("file://").removeprefix("localhost")))
    if not path.is_absolute():
        raise WerflowError("a file URL needs an absolute path, as in file:///data/corpus.tar.")
    if not path.exists():
        raise WerflowError(f"there is no {path}.")
    return path


def _source(link: Link, folder: bool) -> Download | Path:
    """What must be fetched, or the local file or folder that can be read where it is."""
    manifest = link.url.partition("?")[0].lower().endswith(MANIFESTS)
    download = Download(link.url, link.sha256, link.path is not None or (folder and not manifest))
    if not link.url.startswith("file://"):
        return download
    path = _file_of(link.url)
    if path.is_dir() and link.sha256:
        raise WerflowError(f"{path} is a folder, which has no sha256.")
    if path.is_dir() or not (download.unpack or link.sha256):
        return path
    return replace(download, stamp=stamp(path.stat()))


def _inside(root: Path, inner: str) -> Path:
    path = root
    for part in Path(inner).parts:
        if not (path / part).exists():
            names = sorted(os.listdir(path))[:30] if path.is_dir() else []
            raise WerflowError(f"it holds no {inner!r}.{suggest(part, names) if names else ''}")
        path /= part
    return path


def _place(link: Link, source: Download | Path) -> Path:
    root = source.content if isinstance(source, Download) else source
    if link.path is not None:
        return _inside(root, link.path)
    if isinstance(source, Download) and source.unpack:
        # Most archives wrap their content in a folder or two.
        while len(entries := list(root.glob("[!._]*"))) == 1 and entries[0].is_dir():
            root = entries[0]
    return root


def _checkout(repository: Repository) -> Download:
    return Download(repository.url, ref=repository.ref)


def _wanted(config: Config) -> list[Download]:
    """The downloads that the config names, each once."""
    downloads = [_checkout(repository) for repository in config.settings.repositories.values()]
    problems = Problems()

    def note(key: str, value: str, folder: bool) -> str:
        with problems.collect(f"{key}: {redact(value)}"):
            if is_url(value) and isinstance(source := _source(Link.parse(value), folder), Download):
                downloads.append(source)
        return value

    for experiment in config.experiments.values():
        _in_use(experiment, note)
    problems.raise_errors()
    return list({download.name: download for download in downloads}.values())


def _absent_models(config: Config) -> list[str]:
    """The pretrained models that are not on disk yet. The checks download them."""
    absent = set()
    for experiment in config.experiments.values():
        for wanted in wanted_models(experiment).values():
            with suppress(WerflowError):
                absent |= set() if at_hand(wanted) else {wanted.name}
    return sorted(absent)


def _restored(config: Config) -> Config:
    """The config, with training starting from the checkpoint in WERFLOW_RESTORE if that is set."""
    if not (checkpoint := os.environ.get(RESTORE)):
        return config
    print(f"Training starts from {redact(checkpoint)}, as {RESTORE} asks.", file=sys.stderr)
    experiments = {
        name: e.model_copy(update={"train": e.train.model_copy(update={"pretrained": checkpoint})})
        for name, e in config.experiments.items()
    }
    return replace(config, experiments=experiments)


def _extend_path(repositories: dict[str, Repository], problems: Problems) -> None:
    """Put the repositories on `sys.path` and PYTHONPATH, for the planner and for the steps."""
    entries = []
    for name, repository in repositories.items():
        download = _checkout(repository)
        with problems.collect(f"repositories.{name}: {download.shown}"):
            entry = _Importable(_inside(download.content, repository.path).absolute())
            entry.name, entry.download = name, download
            entries.append(entry)
    sys.path[:] = [*entries, *(entry for entry in sys.path if not isinstance(entry, _Importable))]
    if entries:
        inherited = os.environ.get("PYTHONPATH", "").split(os.pathsep)
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [*entries, *inherited]))


def repositories_in_use() -> dict[str, JsonValue]:
    """The URL, ref and commit of each repository that `localise` has put on the path."""
    return {
        entry.name: {key: entry.download.recorded()[key] for key in ("url", "ref", "commit")}
        for entry in sys.path
        if isinstance(entry, _Importable)
    }


def localise(config: Config, dry_run: bool) -> Config:
    """Fetch what is missing, and return the config with paths for URLs.

    A dry run that lacks something ends here, as the jobs that follow depend on the data.
    """
    config, problems = _restored(config), Problems()
    missing = [download for download in _wanted(config) if not download.in_place()]
    if dry_run and (shown := [*(download.shown for download in missing), *_absent_models(config)]):
        lines = "".join(f"  {name}\n" for name in shown)
        print(
            f"Would fetch:\n{lines}The jobs after that depend on what arrives. `werflow check` "
            "fetches it and trains nothing."
        )
        sys.exit(0)
    try:
        if missing:
            from werflow.remote.bring import bring  # its libraries would slow every run's start

            bring(missing)
    except KeyboardInterrupt:
        raise WerflowError("Interrupted. Run the same command to resume the downloads.") from None
    _extend_path(config.settings.repositories, problems)

    def local(key: str, value: str, folder: bool) -> str:
        with problems.collect(f"{key}: {redact(value)}"):
            if is_url(value):
                link = Link.parse(value)
                return _Local.of(_place(link, _source(link, folder)), value)
        return value

    experiments = {name: _in_use(e, local) for name, e in config.experiments.items()}
    problems.raise_errors()
    return replace(config, experiments=experiments)
