"""An imported config as YAML that a person would go on editing."""

import re
from typing import Any

import yaml

from werflow.tools.cfg.convert import Imported

SHORT = 72  # characters of a mapping that still go on one line


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _text(dumper: _Dumper, text: str) -> yaml.Node:
    reads_as_number = re.fullmatch(r"[-+.\d]+[eE][-+]?\d+", text)  # to werflow, not to PyYAML
    style = "|" if "\n" in text else '"' if reads_as_number else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


def _sequence(dumper: _Dumper, items: Any) -> yaml.Node:
    return dumper.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=True)


def _mapping(dumper: _Dumper, values: dict[str, Any]) -> yaml.Node:
    flat = not any(isinstance(value, dict) for value in values.values())
    inline = flat and len(values) > 1 and len(str(values)) <= SHORT
    return dumper.represent_mapping("tag:yaml.org,2002:map", values, flow_style=inline)


_Dumper.add_representer(str, _text)
_Dumper.add_representer(list, _sequence)
_Dumper.add_representer(tuple, _sequence)
_Dumper.add_representer(dict, _mapping)


def as_yaml(imported: Imported) -> str:
    comments = ("".join(c if c.isprintable() else " " for c in note) for note in imported.notes)
    body = yaml.dump(
        imported.values, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**30
    )
    return "".join(f"# {comment}\n" for comment in comments) + body
