"""The code that a step runs: what its class uses, all that this imports, and libraries' versions.

Comments, docstrings and layout count for nothing.
"""

import ast
import os
import site
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

from werflow.engine.digests import Facts, digest_bytes, digest_file, digest_value, stamp
from werflow.engine.inputs import Manifest
from werflow.engine.layout import SOURCE
from werflow.errors import WerflowError
from werflow.files import cache_folder

PACKAGE = SOURCE / "werflow"

# These carry a job's settings, messages and files about, and never alter a result.
_INERT = (
    "__init__.py",
    "engine/",
    "errors.py",
    "redact.py",
    "screen.py",
    "machine.py",
    "kaldi/install.py",
    "training/progress.py",
)
_PLUMBING = {"werflow", "platformdirs", "psutil", "pydantic", "pydantic_core", "pynvml", "rich"}

Code = Manifest[list[str]]
"""Its parts are files and libraries, and its content is their modules' names or paths."""


@cache
def facts() -> Facts:
    """What is known of this installation's files, which all working folders share."""
    name = digest_value([str(SOURCE), sys.version, digest_file(__file__)])
    return Facts(cache_folder() / f"code/{name}.json")


def _parse(path: Path) -> ast.Module:
    try:
        tree = ast.parse(path.read_bytes())
    except SyntaxError as error:
        raise WerflowError(f"{path}:{error.lineno}: {error.msg}.") from None
    # A setting reaches a step with its default filled in, so its declaration does not count.
    settings = path.is_relative_to(PACKAGE / "config")
    for node in ast.walk(tree):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [
                each
                for each in body
                if not (isinstance(each, ast.Expr) and isinstance(each.value, ast.Constant))
                and not (
                    settings and isinstance(node, ast.ClassDef) and type(each) is ast.AnnAssign
                )
            ]
    return tree


def _digest(node: ast.AST) -> str:
    return digest_bytes(ast.unparse(node).encode())


def _imports(nodes: Iterable[ast.AST]) -> Iterator[tuple[str, str]]:
    """Each name that is bound, and the dotted name behind it. A relative one keeps its dots."""
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from ((a.asname or a.name.partition(".")[0], a.name) for a in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = "." * node.level + (f"{node.module}." if node.module else "")
            yield from ((alias.asname or alias.name, base + alias.name) for alias in node.names)


def _module(path: Path) -> tuple[str, list[str]]:
    tree = _parse(path)
    return _digest(tree), sorted({dotted for _, dotted in _imports(ast.walk(tree))})


def _definitions(path: Path, module: str) -> dict[str, tuple[str, list[str]]]:
    """Of each name that a module defines: a digest, and the dotted names that it uses."""
    body = _parse(path).body
    defined = {
        name: node
        for node in body
        for target in getattr(node, "targets", None) or [getattr(node, "target", node)]
        if (name := getattr(target, "name", None) or getattr(target, "id", None))
    }
    known = dict(_imports(body)) | {name: f"{module}.{name}" for name in defined}

    def uses(node: ast.AST) -> list[str]:
        names = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
        inner = (dotted for _, dotted in _imports(ast.walk(node)))
        return sorted({*inner, *(known[name] for name in names & known.keys())})

    return {name: (_digest(node), uses(node)) for name, node in defined.items()}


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
    starts: Iterable[Path], resolve: Callable[[str, Path], list[Path]], known: Facts
) -> tuple[dict[Path, str], dict[str, str]]:
    """The digest of each file that imports lead to, and the version of each library beyond."""
    found: dict[Path, str] = {}
    libraries, pending = set(), list(starts)[::-1]
    while pending:
        if (path := pending.pop()) not in found:
            found[path], names = known.get(str(path), "code", lambda: _module(path))
            for name in names:
                pending += (files := resolve(name, path.parent))
                if not files:
                    libraries.add(name.partition(".")[0])
    return found, {name: version for name in libraries if (version := _version(name))}


@cache
def _ours(name: str, package: Path = PACKAGE) -> list[Path]:
    files = files_of(name, package, SOURCE) if name.startswith((".", "werflow.")) else []
    return [path for path in files if not str(path.relative_to(PACKAGE)).startswith(_INERT)]


def of_modules(names: Iterable[str], parts: dict[str, str] | None = None) -> Code:
    """Of werflow's modules and of libraries, by dotted name."""
    names = sorted(names)
    files, versions = follow((path for name in names for path in _ours(name)), _ours, facts())
    versions |= {top: v for name in names if (v := _version(top := name.partition(".")[0]))}
    inner = {path.relative_to(SOURCE).as_posix(): digest for path, digest in files.items()}
    modules = [name.removesuffix(".py").removesuffix("/__init__") for name in sorted(inner)]
    content = [*sorted(versions), *(name.replace("/", ".") for name in modules)]
    every = (parts or {}) | inner | versions
    return Manifest(digest_value(every), lambda: content, parts=lambda: every)


@cache
def of_step(kind: type) -> Code:
    """Steps share modules, so there only the definitions that this one reaches count."""
    package = kind.__module__.rpartition(".")[0] + "."
    parts, modules, pending = {}, set(), [f"{kind.__module__}.{kind.__name__}"]
    while pending:
        module, _, name = (dotted := pending.pop()).rpartition(".")
        if not module.startswith(package):
            modules.add(dotted)
        elif dotted not in parts:
            path = Path(sys.modules[module].__file__ or "")
            defined = facts().get(str(path), "definitions", lambda: _definitions(path, module))  # noqa: B023
            parts[dotted], used = defined[name]
            pending += used
    return of_modules(modules, parts)


def loads_torch(kind: type) -> bool:
    return "torch" in of_step(kind).parts()
