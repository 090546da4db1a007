"""Takes out of a module's syntax tree what cannot change a job's outputs.

That is its docstrings, its functions' annotations, its validators and its messages. What is left
is digested for the keys of the steps that use it, so rewording an error makes nothing stale.
"""

import ast
import re
from collections.abc import Container

VALIDATORS = ("field_validator", "model_validator", "BeforeValidator", "AfterValidator")
MESSAGE_TYPES = ("Message", "Message | None")
_COLLECTED = re.compile(r"\bproblems\.(error|warn|advise|collect)$")

Function = ast.FunctionDef | ast.AsyncFunctionDef


def _name(node: ast.expr) -> str:
    """The first name of an expression such as `screen.say(...)`."""
    while isinstance(node, ast.Call | ast.Attribute):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""


def _is_text(node: ast.expr) -> bool:
    """Whether it is built from string literals, and binds no name on the way."""
    if any(isinstance(inner, ast.NamedExpr) for inner in ast.walk(node)):
        return False
    match node:
        case ast.JoinedStr() | ast.Constant(value=str()):
            return True
        case ast.BinOp(left=left, right=right) | ast.IfExp(body=left, orelse=right):
            return _is_text(left) or _is_text(right)
        case ast.BoolOp(values=values):
            return any(map(_is_text, values))
    return False


def drop_docstrings(tree: ast.AST) -> None:
    for node in ast.walk(tree):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [
                line
                for line in body
                if not (isinstance(line, ast.Expr) and isinstance(line.value, ast.Constant))
            ]


class _UnreadText(ast.NodeTransformer):
    """Drops assignments of text to names that are never read, now that the messages are gone."""

    def __init__(self, function: Function) -> None:
        names = (node for node in ast.walk(function) if isinstance(node, ast.Name))
        self.read = {name.id for name in names if isinstance(name.ctx, ast.Load)}
        shared = (n for n in ast.walk(function) if isinstance(n, ast.Global | ast.Nonlocal))
        self.read.update(name for statement in shared for name in statement.names)
        self.dropped = False

    def visit_Assign(self, node: ast.Assign) -> ast.Assign | None:
        unread = all(isinstance(t, ast.Name) and t.id not in self.read for t in node.targets)
        if unread and _is_text(node.value):
            self.dropped = True
            return None
        return node


class Wording(ast.NodeTransformer):
    """Strips a module's syntax tree of its messages, annotations and validators."""

    def __init__(self, messengers: Container[str], settings: bool) -> None:
        """`messengers` are the names whose text arguments only a user sees, such as `screen`.

        In a module of `settings`, defaults are dropped too: a step holds the values themselves.
        """
        self.messengers, self.settings = messengers, settings

    def visit_Raise(self, node: ast.Raise) -> ast.Raise:
        """The exception's class stays, since it decides which handler runs."""
        kind = node.exc.func if isinstance(node.exc, ast.Call) else node.exc
        return ast.Raise(kind if kind and _name(kind)[:1].isupper() else None)

    def visit_Assert(self, node: ast.Assert) -> ast.Assert:
        return ast.Assert(self.visit(node.test))

    def _says(self, node: ast.Call) -> bool:
        if _name(node) == "print":
            return all(
                ast.unparse(k.value) == "sys.stderr" for k in node.keywords if k.arg == "file"
            )
        return _name(node) in self.messengers or bool(_COLLECTED.search(ast.unparse(node.func)))

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        call = node.value
        if (
            isinstance(call, ast.Call)
            and self._says(call)
            and all(map(_is_text, call.args or [call]))
        ):
            return None
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if _name(node) in VALIDATORS:
            return ast.Constant(None)
        if self._says(node):
            node.args = [argument for argument in node.args if not _is_text(argument)]
        return self.generic_visit(node)

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        for line in node.body:
            if self.settings and isinstance(line, ast.AnnAssign):
                line.value = None
        return self.generic_visit(node)

    def visit_arg(self, node: ast.arg) -> ast.arg:
        return ast.arg(node.arg)

    def visit_FunctionDef(self, node: Function) -> ast.AST | None:
        if any(_name(decorator) in VALIDATORS for decorator in node.decorator_list):
            return None
        if node.returns and ast.unparse(node.returns) in MESSAGE_TYPES:
            node.body = []
        node.returns = None
        self.generic_visit(node)
        while (unread := _UnreadText(node)).visit(node) and unread.dropped:
            pass
        return node

    visit_AsyncFunctionDef = visit_FunctionDef
