#!/usr/bin/env python3
"""Write the key tables of config/README.md from the schema."""

import ast
import inspect
import json
import typing
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from werflow.config.experiment import Experiment
from werflow.config.load import RunSettings, sections_in

MANUAL = Path(__file__).parents[1] / "config/README.md"
MARK = "<!-- scripts/document_config.py writes the rest of this page from the schema. -->\n"
ELSEWHERE = {"model", "gmm.search"}  # in docs/models.md, and under `decode`


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    if value is None or value in ({}, []) or isinstance(value, BaseModel):
        return ""
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


def _docstrings(section: type[BaseModel]) -> Iterator[tuple[str, str]]:
    """Of its fields. Read here, since pydantic would take half a second of every run for it."""
    for base in reversed(section.__mro__[: section.__mro__.index(BaseModel)]):
        (definition,) = ast.parse(inspect.getsource(base)).body
        assert isinstance(definition, ast.ClassDef)
        for field, after in pairwise(definition.body):
            if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr):
                yield ast.unparse(field.target), " ".join(ast.literal_eval(after.value).split())


def _meaning(field: FieldInfo, text: str) -> str:
    if typing.get_origin(field.annotation) is Literal:
        text = f"One of {', '.join(f'`{v}`' for v in typing.get_args(field.annotation))}. {text}"
    return text.replace("|", "\\|")


def _tables(path: str, sections: list[type[BaseModel]], seen: set[Any]) -> Iterator[str]:
    fields = {key: field for each in sections for key, field in each.model_fields.items()}
    texts = {key: text for each in sections for key, text in _docstrings(each)}
    yield f"\n### {f'`{path}`' if path else 'Top level'}\n\n"
    yield "| Key | Default | Meaning |\n| --- | --- | --- |\n"
    for key, field in fields.items():
        default = "" if key in ELSEWHERE else _default(field)
        yield f"| `{key}` | {default} | {_meaning(field, texts.get(key, ''))} |\n"
    for key, field in fields.items():
        name = f"{path}.{key}".lstrip(".")
        for section in sections_in(field.annotation):
            if not {key, name} & ELSEWHERE and not any(
                issubclass(other, section) for other in seen
            ):
                seen.add(section)
                named = ".NAME" if typing.get_origin(field.annotation) is dict else ""
                yield from _tables(name + named, [section], seen)


def render(manual: str) -> str:
    return manual.partition(MARK)[0] + MARK + "".join(_tables("", [Experiment, RunSettings], set()))


if __name__ == "__main__":
    MANUAL.write_text(render(MANUAL.read_text(encoding="utf-8")), encoding="utf-8")
