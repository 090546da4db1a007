"""One section of a cfg. It keeps track of what was read, so that nothing is dropped unsaid."""

import difflib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pydantic import BaseModel, TypeAdapter, ValidationError

from werflow.common.errors import WerflowError
from werflow.config.merge import Tree

_FLAG = TypeAdapter(bool)


class Line(NamedTuple):
    text: str
    place: str


@dataclass
class Notes:
    """What the user is told about options that are not honoured as written."""

    lines: list[str] = field(default_factory=list)
    unneeded: set[str] = field(default_factory=set)
    """Options that steer pytorch-kaldi's own machinery, and not the experiment."""


@dataclass
class CfgSection:
    """A cfg section's options, each with its lines, and a record of which have been read."""

    title: str
    place: str
    values: dict[str, list[Line]]
    notes: Notes
    _read: set[str] = field(default_factory=set)
    _parts: list["CfgSection"] = field(default_factory=list)

    def __contains__(self, key: str) -> bool:
        return key in self.values

    def lines(self, key: str) -> list[Line]:
        if key not in self:
            close = difflib.get_close_matches(key, self.values.keys() - self._read, 1, 0.85)
            hint = f"Is {close[0]}, at {self.at(close[0])}, meant?" if close else "Add it."
            raise WerflowError(f"{self.place}: {self.title} has no {key}. {hint}")
        self._read.add(key)
        return [line for line in self.values[key] if line.text]

    def at(self, key: str) -> str:
        return self.values[key][0].place if key in self else self.place

    def error(self, key: str, message: str) -> WerflowError:
        return WerflowError(f"{self.at(key)}: {key}: {message}")

    def note(self, key: str, message: str) -> None:
        self.notes.lines.append(str(self.error(key, message)))

    def text(self, key: str, default: str | None = None) -> str:
        """An option's value. Without a default, the option must be there and have a value."""
        lines = self.lines(key) if default is None or key in self else []
        if len(lines) > 1:
            raise WerflowError(
                f"{lines[1].place}: this line is indented, so it continues {key}, which takes one "
                "line. Remove the indent."
            )
        if not lines and default is None:
            raise self.error(key, "the value is missing.")
        return lines[0].text if lines else default or ""

    def items(self, key: str, default: str | None = None) -> list[str]:
        text = self.text(key, default)
        return [item.strip() for item in text.split(",")] if text else []

    def flags(self, key: str, default: str | None = None) -> list[bool]:
        try:
            return [_FLAG.validate_python(item) for item in self.items(key, default)]
        except ValidationError:
            raise self.error(key, f"expected True or False, not {self.text(key)!r}.") from None

    def flag(self, key: str, default: str | None = None) -> bool:
        first, *more = self.flags(key, default)
        if more:
            raise self.error(key, "expected one True or False, not a list.")
        return first

    def accept(self, *keys: str) -> None:
        self._read.update(keys)

    def unneeded(self, *keys: str) -> None:
        self.accept(*keys)
        self.notes.unneeded.update(key for key in keys if key in self)

    def leave_out(self, reason: str) -> None:
        self.accept(*self.values)
        self.notes.lines.append(f"{self.place}: {self.title} is left out: {reason}")

    def streams(self, key: str) -> dict[str, "CfgSection"]:
        """The groups of `name=value` lines in `fea` or `lab`, each opened by its name."""
        opener, groups = f"{key}_name", dict[str, CfgSection]()
        current: CfgSection | None = None
        for text, place in self.lines(key):
            name, equals, value = (part.strip() for part in text.partition("="))
            if name == opener and value and value not in groups:
                current = groups[value] = CfgSection(f"{key} {value!r}", place, {}, self.notes)
                current.accept(opener)
            if not equals or current is None or name in current:
                raise WerflowError(
                    f"{place}: expected {opener}= with a new name, then each of that stream's "
                    "`name=value` once, on one line."
                )
            current.values[name] = [Line(value, place)]
        if not groups:
            raise self.error(key, "the value is missing.")
        self._parts += groups.values()
        return groups

    def translate(self, schema: type[BaseModel], names: Mapping[str, str], **given: Any) -> Tree:
        """Checked and typed values for a werflow section, without those at its defaults.

        `names` has the cfg's option for each of our keys. `given` stands in for an option's text.
        """
        texts = {ours: self.text(theirs) for ours, theirs in names.items() if ours not in given}
        try:
            section = schema.model_validate(texts | given)
        except ValidationError as error:
            fault = error.errors()[0]
            message = str(fault.get("ctx", {}).get("error", ""))
            message = message.rstrip(".") or f"{fault['msg']}, not {fault['input']!r:.60}"
            if key := names.get(str(fault["loc"][0]) if fault["loc"] else ""):
                raise self.error(key, f"{message}.") from None
            raise WerflowError(f"{self.place}: {self.title}: {message}.") from None
        values = {key: getattr(section, key) for key in schema.model_fields if key in texts | given}
        return {k: value for k, value in values.items() if value != schema.model_fields[k].default}

    def unread(self) -> Iterator[tuple["CfgSection", str]]:
        yield from ((self, key) for key in self.values if key not in self._read)
        for part in self._parts:
            yield from part.unread()
