"""The code of a model's networks: those of ours that it names, and the user's own."""

import importlib.util
import os
import sys
from functools import partial
from glob import glob
from pathlib import Path

from werflow.common.errors import WerflowError
from werflow.config.epoch import uses_cuda_graphs
from werflow.config.model import ModelConfig
from werflow.config.networks import CustomOptions
from werflow.config.trial import NetworkTrial
from werflow.engine import code
from werflow.engine.code import Code
from werflow.engine.digests import digest_lines
from werflow.engine.inputs import File, Manifest
from werflow.engine.userfiles import INSTALLED
from werflow.pipeline.data.sets import Corpus
from werflow.pipeline.data.shapes import feature_widths, label_sizes
from werflow.pipeline.data.survey import Survey
from werflow.pipeline.pretrained import encoder_widths
from werflow.pipeline.trial import loaded_files

WIDTH_TO_COME = 40  # a stand-in, for what a pipe puts out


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


def _imported(library: str, survey: Survey) -> tuple[dict[Path, str], dict[str, str]]:
    """The digests of the files of a user's module, its own first, and its libraries' versions."""
    start, roots = _locate(library)
    # Among installed packages, following every import would digest torch itself.
    only = ("", library.partition(".")[0]) if roots[0].name in INSTALLED else None

    def resolve(name: str, folder: Path) -> list[Path]:
        return (
            [] if only and name.split(".")[0] not in only else code.files_of(name, folder, *roots)
        )

    return code.follow([start], resolve, survey.facts)


def _declared(model: ModelConfig) -> list[Path]:
    paths = []
    for name, network in model.networks.items():
        for given in network.files if isinstance(network, CustomOptions) else ():
            place = os.path.expanduser(given)
            if not (matches := [place] if os.path.exists(place) else glob(place, recursive=True)):
                raise WerflowError(f"model.networks.{name}.files: there is no {given}.")
            paths += [entry for path in map(Path, matches) for entry in (path, *path.rglob("*"))]
    return [path.absolute() for path in paths if path.is_file() and path.suffix != ".pyc"]


def check_own_code(model: ModelConfig, survey: Survey) -> None:
    _declared(model)
    for library in model.user_libraries:
        _imported(library, survey)


def _loaded(corpus: Corpus) -> list[Path]:
    """The files that the user's networks load without an `import` statement."""
    if not (model := corpus.model).user_libraries:
        return []
    widths = {stream: width or WIDTH_TO_COME for stream, width in feature_widths(corpus).items()}
    trial = NetworkTrial(
        model=model, widths=widths | encoder_widths(corpus), sizes=label_sizes(corpus)
    )
    return [*map(Path, loaded_files(trial, corpus.survey)), *_declared(model)]


def _own_name(path: Path, roots: list[Path]) -> str:
    """A file's name under one of `roots`, which stays the same when the working folder moves."""
    root = next((base for base in roots if path.is_relative_to(base)), path.parent)
    return path.relative_to(root).as_posix()


def network_code(corpus: Corpus) -> Code:
    """The code of the model's networks, ours and the user's, as it counts in a key."""
    model, survey = corpus.config.model, corpus.survey
    modules = {net.implementation.partition(":")[0] for net in model.networks.values()}
    ours = code.of_names(f"werflow.models.{module}" for module in modules)
    files, versions, roots = dict[Path, str](), dict[str, str](), [Path.cwd()]
    for library in model.user_libraries:
        digests, used = _imported(library, survey)
        files, versions, roots = files | digests, versions | used, roots + _locate(library)[1]
    for path in sorted(set(_loaded(corpus)).difference(files)):
        files[path] = survey.facts.digest(str(path))
    named = [(_own_name(path, roots), digest) for path, digest in files.items()]
    digest = digest_lines([ours.digest, *map(" ".join, sorted([*named, *versions.items()]))])
    parts = {**ours.parts(), **versions, **{os.path.relpath(p): d for p, d in files.items()}}
    return Manifest(
        digest, ours.read, "", parts.copy, partial(survey.stamps, [*map(str, files)]), kind="code"
    )


def cuda_sources(corpus: Corpus) -> list[File]:
    """The sources of the kernels that training compiles, if it is to use any."""
    sources = sorted(code.PACKAGE.glob("models/**/*.cu"))
    return list(map(corpus.survey.file, sources)) if uses_cuda_graphs(corpus.config) else []


def own_archive(corpus: Corpus) -> tuple[dict[str, str | None], dict[str, Path]]:
    """Where each of the user's libraries is in an export's `code.zip`, and that file's members."""
    model, survey = corpus.config.model, corpus.survey
    libraries: dict[str, str | None] = dict.fromkeys(model.user_libraries)
    members: dict[str, Path] = {}
    for number, library in enumerate(model.user_libraries, 1):
        start, (root, *_) = _locate(library)
        if root.name in INSTALLED:
            continue
        files = [*_imported(library, survey)[0], *_loaded(corpus)]
        for package in start.relative_to(root).parents[:-1]:
            if (root / package / "__init__.py").is_file():
                files += _imported(".".join(package.parts), survey)[0]
        libraries[library] = f"{number}/{start.relative_to(root).as_posix()}"
        # Of two with one name, the one beside the library is written last, and stays.
        for base in (Path.cwd(), root):
            inside = (f for f in files if f.is_relative_to(base))
            kept = (f for f in inside if base == root or not f.is_relative_to(root))
            members |= {f"{number}/{f.relative_to(base).as_posix()}": f for f in kept}
    return libraries, members
