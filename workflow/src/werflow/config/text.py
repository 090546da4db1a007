"""YAML as people type it, within limits."""

import re
from pathlib import Path
from typing import Any

import yaml

from werflow.common.errors import WerflowError
from werflow.common.files import read_text

MAX_DEPTH = 32
MAX_VALUES = 1_000_000

Lines = dict[tuple[str, ...], str]
"""The `file:line` at which each key stands."""


class _Loader(yaml.SafeLoader):
    pass


# YAML 1.1 reads 1e-3 as a string.
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), "+-.0123456789"
)
# Names such as 2024-05-01 are not dates.
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def _integer(loader: _Loader, node: yaml.ScalarNode) -> int | str:
    """An integer if it is written as people write one. To YAML 1.1, 010 is 8 and 1:30 is 90."""
    is_plain = re.fullmatch(r"[-+]?(0|[1-9]\d*(_\d{3})*|0x\w+)", node.value)
    return loader.construct_yaml_int(node) if is_plain else node.value


_Loader.add_constructor("tag:yaml.org,2002:int", _integer)


def _check_events(text: str, path: str) -> None:
    """Refuse a tag, and nesting that would overflow the recursive composer."""
    depth = 0
    for event in yaml.parse(text, _Loader):
        if (getattr(event, "tag", None) or "").startswith("!") and event.start_mark:
            raise WerflowError(
                f"{path}:{event.start_mark.line + 1}: YAML takes a value that starts with ! for a "
                "tag. Put it in quotes."
            )
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise WerflowError(f"{path}: nested more than {MAX_DEPTH} deep.")


def _locate(root: yaml.Node, path: str) -> Lines:
    lines: Lines = {}
    pending: list[tuple[tuple[str, ...], yaml.Node]] = [((), root)]
    for _ in range(MAX_VALUES):
        if not pending:
            return lines
        keys, node = pending.pop()
        if len(keys) > MAX_DEPTH:
            raise WerflowError(f"{path}: aliases nest more than {MAX_DEPTH} deep.")
        if isinstance(node, yaml.SequenceNode):
            pending += [((*keys, str(index)), item) for index, item in enumerate(node.value)]
        elif isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                inner, place = (*keys, str(key.value)), f"{path}:{key.start_mark.line + 1}"
                if inner in lines and key.value != "<<":
                    raise WerflowError(
                        f"{place}: {'.'.join(inner)} was already set at {lines[inner]}. Keep one."
                    )
                lines[inner] = place
                pending.append((inner, value))
    raise WerflowError(f"{path}: aliases expand to over {MAX_VALUES:,} values.")


def read_yaml(path: str | Path) -> tuple[dict[str, Any], Lines]:
    """A YAML file's values, and the line of each key. Tabs and no-break spaces count as spaces."""
    text = re.sub(r"(?m)^[\t\xa0 ]+", lambda m: " " * len(m[0].expandtabs(4)), read_text(path))
    text = re.sub(r"(?<=[:,-])[\t\xa0]+|[\t\xa0]+(?=#|\n)", " ", text)
    try:
        _check_events(text, str(path))
        root = yaml.compose(text, _Loader)
        lines = _locate(root, str(path)) if root else {}
        values = yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise WerflowError(f"{path}:{line}: not valid YAML: {error.problem}.") from None
    except (yaml.YAMLError, ValueError) as error:
        raise WerflowError(f"{path}: not valid YAML: {error}") from None
    if not isinstance(values, dict):
        raise WerflowError(f"{path}: expected keys such as `datasets:` at the top level.")
    return values, lines
