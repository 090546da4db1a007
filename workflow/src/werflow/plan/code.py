"""A digest of the code that a step runs: its module and all that it imports from its own tree."""

import ast
import importlib.util
import os
import sys
from collections.abc import Iterator
from functools import cache
from importlib import metadata
from pathlib import Path

from werflow.engine.digests import Facts, digest_bytes, digest_lines
from werflow.errors import WerflowError

SOURCE = Path(__file__).parents[2]

# These never alter a result: settings reach a step with every default filled in.
_INERT = (
    "config",
    "engine",
    "errors.py",
    "plan",
    "redact.py",
    "screen.py",
    "training/progress.py",
    "kaldi/install.py",
)
_NOT_INERT = ("config/epoch.py", "config/model.py", "config/networks.py")
_LIBRARIES = {
    "torch": "torch",
    "av": "av",
    "soxr": "soxr",
    "kaldi_native_fbank": "kaldi-native-fbank",
    "kaldialign": "kaldialign",
}


def _is_docstring(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _imports(tree: ast.AST) -> Iterator[str]:
    """Dotted names that may be modules. Relative ones keep their leading dots."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = "." * node.level + (f"{node.module}." if node.module else "")
            yield from (base + alias.name for alias in node.names)


def _read(path: Path) -> tuple[str, list[str]]:
    """A digest that comments, docstrings and layout do not move, and the imports."""
    try:
        tree = ast.parse(path.read_bytes())
    except SyntaxError as error:
        raise WerflowError(f"{path}:{error.lineno}: {error.msg}.") from None
    for node in ast.walk(tree):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [statement for statement in body if not _is_docstring(statement)]
    return digest_bytes(ast.unparse(tree).encode()), sorted(set(_imports(tree)))


def _files(name: str, package: Path, *roots: Path) -> list[Path]:
    """The files that importing a dotted name runs, for a module in the folder `package`."""
    dots = len(name) - len(name.lstrip("."))
    files: list[str] = []
    for folder in map(str, [[package, *package.parents][dots - 1]] if dots else roots):
        for part in name.lstrip(".").split("."):
            folder = os.path.join(folder, part)
            files += filter(os.path.isfile, [f"{folder}/__init__.py", f"{folder}.py"])
    return list(map(Path, files))


@cache
def _version(library: str) -> str:
    return f"{library} {metadata.version(library).partition('+')[0]}"


@cache
def _is_inert(path: Path) -> bool:
    if not path.is_relative_to(SOURCE / "werflow"):
        return False
    inner = path.relative_to(SOURCE / "werflow").as_posix()
    return inner == "__init__.py" or (inner.startswith(_INERT) and inner not in _NOT_INERT)


class Code:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._steps: dict[str, str] = {}
        self._files = cache(_files)  # steps share most of their imports

    def _closure(self, start: Path, roots: list[Path], only: str = "") -> tuple[str, list[str]]:
        """Follow imports that lie under `roots`, or just those of the package `only`."""
        found: dict[Path, str] = {}
        libraries, pending = set(), [start]
        while pending:
            if (path := pending.pop()) in found or _is_inert(path):
                continue
            found[path], names = self._facts.get(str(path), "code", lambda: _read(path))
            followed = [name for name in names if not only or name.split(".")[0] in ("", only)]
            pending += [
                file for name in followed for file in self._files(name, path.parent, *roots)
            ]
            libraries |= {_LIBRARIES.get(name.partition(".")[0]) for name in names}
            if path == SOURCE / "werflow/models/graph.py":  # it imports networks by name
                pending += path.parent.rglob("*.py")
        versions = [_version(library) for library in libraries if library]
        return digest_lines(sorted([*found.values(), *versions])), [str(path) for path in found]

    def of_step(self, rule: str) -> str:
        if rule not in self._steps:
            self._steps[rule] = self._closure(
                SOURCE / f"werflow/steps/{rule}.py", [SOURCE], "werflow"
            )[0]
        return self._steps[rule]

    def of_library(self, library: str) -> tuple[str, list[str]]:
        """The digest and the files of a user's module, given by name or path."""
        if library.endswith(".py"):
            path = Path(library).expanduser().absolute()
            roots = [path.parent, Path.cwd()] if path.is_file() else []
        else:
            roots = [Path.cwd(), *map(Path, filter(None, sys.path))]
            top = library.partition(".")[0]
            if (
                spec := importlib.util.find_spec(top) if top.isidentifier() else None
            ) and spec.origin:
                roots.append(Path(spec.origin.removesuffix(f"{os.sep}__init__.py")).parent)
            inner = library.replace(".", "/")
            options = [(r, r / f"{inner}{end}") for r in roots for end in ("/__init__.py", ".py")]
            root, path = next((o for o in options if o[1].is_file()), (None, Path()))
            roots = [root] if root else []
        if not roots:
            raise WerflowError(f"model: no library {library!r} here or on Python's path.")
        # Among installed packages, following every import would digest torch itself.
        installed = roots[0].name in ("site-packages", "dist-packages")
        return self._closure(path, roots, library.partition(".")[0] if installed else "")
