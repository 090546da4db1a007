"""The code of a model's networks: those of ours that it names, and the user's own."""

import importlib.util
import os
import sys
from functools import partial
from pathlib import Path

from werflow.config.model import ModelConfig
from werflow.corpus.survey import Survey
from werflow.engine import code
from werflow.engine.code import INSTALLED, Code
from werflow.engine.digests import digest_lines
from werflow.engine.inputs import Manifest
from werflow.errors import WerflowError


def _locate(library: str) -> tuple[Path, list[Path]]:
    """A library's file, and the folders in which its imports are looked for."""
    if library.endswith(".py"):
        path = Path(library).expanduser().absolute()
        if path.is_file():
            return path, [path.parent, Path.cwd()]
    else:
        roots, top = [Path.cwd(), *map(Path, filter(None, sys.path))], library.partition(".")[0]
        if (spec := importlib.util.find_spec(top) if top.isidentifier() else None) and spec.origin:
            roots.append(Path(spec.origin.removesuffix(f"{os.sep}__init__.py")).parent)
        for root in roots:
            for end in ("/__init__.py", ".py"):
                if (path := root / f"{library.replace('.', '/')}{end}").is_file():
                    return path, [root]
    raise WerflowError(f"model: no library {library!r} here or on Python's path.")


def own_files(library: str, survey: Survey) -> tuple[dict[Path, str], dict[str, str]]:
    """The digests of the files of a user's module, its own first, and its libraries' versions."""
    start, roots = _locate(library)
    # Among installed packages, following every import would digest torch itself.
    only = ("", library.partition(".")[0]) if roots[0].name in INSTALLED else None

    def resolve(name: str, folder: Path) -> list[Path]:
        return (
            [] if only and name.split(".")[0] not in only else code.files_of(name, folder, *roots)
        )

    return code.follow([start], resolve, survey.facts)


def network_code(model: ModelConfig, survey: Survey) -> Code:
    modules = {each.implementation.partition(":")[0] for each in model.networks.values()}
    ours = code.of_modules(f"werflow.models.{module}" for module in modules)
    digests, parts, files = [ours.digest], dict(ours.parts()), list[str]()
    for library in model.user_libraries:
        found, versions = own_files(library, survey)
        digests += [*sorted(found.values()), *map(" ".join, sorted(versions.items()))]
        parts |= versions | {os.path.relpath(path): digest for path, digest in found.items()}
        files += map(str, found)
    return Manifest(digest_lines(digests), ours.read, "", parts.copy, partial(survey.stamps, files))


def own_archive(
    model: ModelConfig, survey: Survey
) -> tuple[dict[str, str | None], dict[str, Path]]:
    """Where each of the user's libraries is in an export's `code.zip`, and that file's members."""
    libraries: dict[str, str | None] = dict.fromkeys(model.user_libraries)
    members: dict[str, Path] = {}
    for number, library in enumerate(model.user_libraries, 1):
        start, (root, *_) = _locate(library)
        if root.name in INSTALLED:
            continue
        files = list(own_files(library, survey)[0])
        for package in start.relative_to(root).parents[:-1]:
            if (root / package / "__init__.py").is_file():
                files += own_files(".".join(package.parts), survey)[0]
        libraries[library] = f"{number}/{start.relative_to(root).as_posix()}"
        for file in reversed(files):
            if base := next((b for b in (root, Path.cwd()) if file.is_relative_to(b)), None):
                members[f"{number}/{file.relative_to(base).as_posix()}"] = file
    return libraries, members
