"""The top-level definitions of one of werflow's modules: the digest of each, and what it uses."""

import ast
from collections.abc import Iterable, Iterator
from pathlib import Path

from werflow.common.errors import WerflowError
from werflow.engine.digests import digest_lines
from werflow.engine.wording import Wording, drop_docstrings

ON_IMPORT = "(on import)"  # stands for a module's statements that define no name
# Modules whose functions show their text arguments to the user, and do nothing else with them.
MESSENGERS = ("werflow.common.errors.", "werflow.common.screen.", "werflow_runtime.errors.")
SETTINGS = ("werflow.config.", "werflow_runtime.settings", "werflow_runtime.manifest")

Definition = tuple[str, list[str]]
"""A digest, and the dotted names that the definition uses. An imported name has no digest."""


def parse(path: Path) -> ast.Module:
    """A file's syntax tree, without its docstrings."""
    try:
        tree = ast.parse(path.read_bytes())
    except SyntaxError as error:
        raise WerflowError(f"{path}:{error.lineno}: {error.msg}.") from None
    drop_docstrings(tree)
    return tree


def imports(nodes: Iterable[ast.AST]) -> Iterator[tuple[str, str]]:
    """Each name that an import binds, and the dotted name behind it, with any leading dots."""
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from ((a.asname or a.name.partition(".")[0], a.name) for a in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = "." * node.level + (f"{node.module}." if node.module else "")
            yield from ((alias.asname or alias.name, base + alias.name) for alias in node.names)


def _mentions(node: ast.AST) -> Iterator[list[str]]:
    """Each name in a statement, with the attributes that follow it: `audio.opened` is one."""
    inner, attributes = node, list[str]()
    while isinstance(inner, ast.Attribute):
        attributes.insert(0, inner.attr)
        inner = inner.value
    if isinstance(inner, ast.Name):
        yield [inner.id, *attributes]
    else:
        for child in ast.iter_child_nodes(inner):
            yield from _mentions(child)


def _defined(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return [statement.name]
    if isinstance(statement, ast.Assign | ast.AnnAssign):
        targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
        names = (node for target in targets for node in ast.walk(target))
        stored = [n.id for n in names if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]
        return stored or [ON_IMPORT]
    only_imports = isinstance(statement, ast.Import | ast.ImportFrom) or (
        isinstance(statement, ast.If) and ast.unparse(statement.test) == "TYPE_CHECKING"
    )
    return [] if only_imports else [ON_IMPORT]


def statements(path: Path, module: str) -> tuple[dict[str, list[ast.stmt]], dict[str, str]]:
    """The statements that define each name, without their wording, and the imported names."""
    tree, defining = parse(path), dict[str, list[ast.stmt]]()
    imported = dict(imports(ast.walk(tree)))
    messengers = {name for name, dotted in imported.items() if dotted.startswith(MESSENGERS)}
    for statement in Wording(messengers, module.startswith(SETTINGS)).visit(tree).body:
        for name in _defined(statement):
            defining.setdefault(name, []).append(statement)
    return defining, imported


def definitions(path: Path, module: str) -> dict[str, Definition]:
    """Each top-level name of a module, with its digest and the names that it uses."""
    defining, imported = statements(path, module)
    outer = imported | {name: f"{module}.{name}" for name in defining}

    def definition(body: list[ast.stmt]) -> Definition:
        known = outer | dict(imports(node for statement in body for node in ast.walk(statement)))
        mentioned = (names for statement in body for names in _mentions(statement))
        uses = sorted({".".join([known[top], *rest]) for top, *rest in mentioned if top in known})
        return digest_lines([*map(ast.unparse, body), *uses]), uses

    aliases: dict[str, Definition] = {name: ("", [dotted]) for name, dotted in imported.items()}
    return aliases | {name: definition(body) for name, body in defining.items()}
