"""The code in a step's key: the definitions that its class reaches, and their libraries' versions.

A user's own networks count by whole files, since nothing is known of how they are written.
"""

import ast
import os
import site
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

from werflow.common.files import cache_folder
from werflow.engine import definitions, wording
from werflow.engine.definitions import ON_IMPORT, Definition
from werflow.engine.digests import FileCache, digest_bytes, digest_file, digest_value, stamp
from werflow.engine.inputs import Manifest
from werflow.engine.layout import PACKAGES, SOURCE

PACKAGE = SOURCE / "werflow"
# These modules carry a job's settings, messages and files about, and never alter a result.
INERT = (
    "werflow.__version__.",
    "werflow_runtime.errors.",
    "werflow.engine.",
    "werflow.monitor.",
    "werflow.common.errors.",
    "werflow.common.redact.",
    "werflow.common.screen.",
    "werflow.common.machine.",
    "werflow.kaldi.install.",
    "werflow.training.progress.",
)
_PLUMBING = {*PACKAGES, "platformdirs", "psutil", "pydantic", "pydantic_core", "pynvml", "rich"}

Code = Manifest[list[str]]
"""Its parts are definitions, files and libraries. Its content names their modules."""


@cache
def facts() -> FileCache:
    """What is known of this installation's files, which all working folders share."""
    readers = [
        digest_file(str(file)) for file in (__file__, definitions.__file__, wording.__file__)
    ]
    return FileCache(
        cache_folder() / f"code/{digest_value([str(SOURCE), sys.version, readers])}.json"
    )


def _module(path: Path) -> tuple[str, list[str]]:
    """A user's module: its digest, and the dotted names that it imports."""
    tree = definitions.parse(path)
    imported = {dotted for _, dotted in definitions.imports(ast.walk(tree))}
    return digest_bytes(ast.unparse(tree).encode()), sorted(imported)


def files_of(name: str, package: Path, *roots: Path) -> list[Path]:
    """The files that importing a dotted name runs, for a module in the folder `package`."""
    dots = len(name) - len(name.lstrip("."))
    files: list[str] = []
    for folder in map(str, [[package, *package.parents][dots - 1]] if dots else roots):
        for part in name.lstrip(".").split("."):
            folder = os.path.join(folder, part)
            files += filter(os.path.isfile, [f"{folder}/__init__.py", f"{folder}.py"])
    return list(map(Path, files))


_distributions = cache(metadata.packages_distributions)


@cache
def _version(library: str) -> str | None:
    if not library or library in sys.stdlib_module_names or library in _PLUMBING:
        return None
    with suppress(metadata.PackageNotFoundError):
        return metadata.version(library).partition("+")[0]
    # Where the two names differ. Looking takes long, and holds until something is installed.
    installed = digest_value(
        [stamp(os.stat(p)) for p in site.getsitepackages() if os.path.isdir(p)]
    )
    owners = facts().derived(library, installed, "owners", lambda: _distributions().get(library))
    return (owners and metadata.version(owners[0]).partition("+")[0]) or None


def follow(
    starts: Iterable[Path], resolve: Callable[[str, Path], list[Path]], known: FileCache
) -> tuple[dict[Path, str], dict[str, str]]:
    """The digest of each file that imports lead to, and the version of each library beyond."""
    digests: dict[Path, str] = {}
    libraries, pending = set(), list(starts)[::-1]
    while pending:
        if (path := pending.pop()) not in digests:
            digests[path], names = known.get(str(path), "code", lambda: _module(path))
            for name in names:
                pending += (files := resolve(name, path.parent))
                if not files:
                    libraries.add(name.partition(".")[0])
    return digests, {name: version for name in libraries if (version := _version(name))}


@cache
def _definitions(module: str) -> dict[str, Definition] | None:
    """Those of one of werflow's modules. None if there is no such module."""
    base = SOURCE.joinpath(*module.split("."))
    for path in filter(Path.is_file, (base / "__init__.py", base.with_suffix(".py"))):
        return facts().get(str(path), "definitions", lambda: definitions.definitions(path, module))  # noqa: B023
    return None


@cache
def _named(dotted: str) -> list[tuple[str, str]]:
    """The module and name of each definition that a dotted name of werflow's stands for."""
    module, *rest = dotted.split(".")
    while rest and _definitions(f"{module}.{rest[0]}") is not None:
        module = f"{module}.{rest.pop(0)}"
    defined = _definitions(module) or {}
    names = [rest[0], ON_IMPORT] if rest else [name for name in defined if defined[name][0]]
    return [(module, name) for name in names if name in defined]


def reached(names: Iterable[str]) -> tuple[dict[tuple[str, str], str], set[str]]:
    """The digest of each definition that some dotted names lead to, and the libraries beyond."""
    digests, libraries, pending = dict[tuple[str, str], str](), set[str](), list(names)
    while pending:
        if (top := (dotted := pending.pop()).partition(".")[0]) not in PACKAGES:
            libraries.add(top)
        elif not f"{dotted}.".startswith(INERT):
            for module, name in set(_named(dotted)).difference(digests):
                digests[module, name], uses = (_definitions(module) or {})[name]
                pending += uses
    return {place: digest for place, digest in digests.items() if digest}, libraries


def of_names(names: Iterable[str]) -> Code:
    """The code behind some of werflow's modules or definitions, by their dotted names."""
    digests, libraries = reached(names)
    versions = {library: version for library in libraries if (version := _version(library))}
    parts = {".".join(place): digest for place, digest in digests.items()} | versions
    content = [*sorted(versions), *sorted({module for module, _ in digests})]
    return Manifest(digest_value(parts), lambda: content, parts=lambda: parts, kind="code")


@cache
def of_step(kind: type) -> Code:
    return of_names([f"{kind.__module__}.{kind.__name__}"])


def loads_torch(kind: type) -> bool:
    return "torch" in of_step(kind).parts()
