"""A cfg's text and its command-line overrides, as sections whose values know their lines."""

import configparser
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from werflow.common.errors import WerflowError, suggest
from werflow.common.files import read_lines
from werflow.tools.cfg.options import CfgSection, Line, Notes

OPTIONAL = {("exp", "nr_of_valid_per_epoch")}
_OVERRIDE = re.compile(r"--([^,=]+),([^,=]+)(?:,(\d{1,6}),([^,=]+))?=([^\0]*)")
_COMMENT = re.compile(r"(^\s*[#;]|\s#).*")
# configparser keeps no line numbers, so each line ends in a NUL and the number of its place.
_MARK = re.compile(r"\0(\d+)")


def is_cfg(path: Path) -> bool:
    """Whether a file is a cfg: by its name, or else by a first line such as `[exp]`."""
    if path.suffix.lower() == ".cfg":
        return True
    lines = (_COMMENT.sub("", line).strip() for _, line in read_lines(path))
    return bool(re.fullmatch(r"\[\w+\]", next(filter(None, lines), "")))


def _unquoted(text: str) -> str:
    match = re.fullmatch(r'"([^"]*)"', text)
    return match[1] if match else text


class _Parser:
    def __init__(self, path: Path) -> None:
        self._path, self._parser = path, configparser.ConfigParser()
        self._places: list[str] = []
        self._headers: dict[str, str] = {}
        try:
            self._parser.read_file(self._marked_lines())
        except configparser.MissingSectionHeaderError as error:
            raise self._fault(error.lineno, "expected a section, such as [exp].") from None
        except configparser.ParsingError as error:
            raise self._fault(
                error.errors[0][0],
                "expected `name = value`. If the line above was broken in two, join them again.",
            ) from None
        except configparser.DuplicateSectionError as error:
            raise self._fault(error.lineno, f"a second [{error.section}]. Keep one.") from None
        except configparser.DuplicateOptionError as error:
            raise self._fault(
                error.lineno,
                f"{error.option} is already set in [{error.section}]. Keep one, or indent the "
                "line if it continues `fea`, `lab` or `model`.",
            ) from None

    def _fault(self, number: int | None, message: str) -> WerflowError:
        return WerflowError(f"{self._path}:{number}: {message}")

    def _mark(self, text: str, place: str) -> str:
        self._places.append(place)
        return f"{text}\0{len(self._places) - 1}"

    def _marked_lines(self) -> Iterator[str]:
        for number, line in read_lines(self._path):
            text, place = _COMMENT.sub("", line).rstrip(), f"{self._path}:{number}"
            if header := self._parser.SECTCRE.match(text.strip()):
                self._headers.setdefault(header["header"], place)
            yield text and self._mark(text, place)

    def override(self, argument: str) -> None:
        if not (match := _OVERRIDE.fullmatch(argument)):
            raise WerflowError(
                f"{argument}: write --section,field=value or --section,field,index,subfield=value."
            )
        section, field, index, subfield, value = match.groups()
        place, sections = argument.partition("=")[0], self._parser.sections()
        if section not in sections:
            raise WerflowError(f"{place}: there is no [{section}].{suggest(section, sections)}")
        fields, value = self._parser[section], _unquoted(value).replace("%", "%%")
        if field not in fields and (index or (section, field) not in OPTIONAL):
            raise WerflowError(f"{place}: [{section}] has no {field}.{suggest(field, fields)}")
        if index is None:
            lines = [self._mark(line.strip(), place) for line in value.split("\n")]
        else:
            lines = self._parser.get(section, field, raw=True).split("\n")
            hits = [n for n, line in enumerate(lines) if line.split("=")[0].strip() == subfield]
            if int(index) >= len(hits):
                raise WerflowError(
                    f"{place}: {field} has {len(hits)} of {subfield}, and the index counts from 0."
                )
            lines[hits[int(index)]] = self._mark(f"{subfield}={value}", place)
        try:
            fields[field] = "\n".join(lines)
        except ValueError:
            raise WerflowError(f"{place}: {field} has a lone %. Write it as %%.") from None

    def _lines(self, marked: str) -> list[Line]:
        return [
            Line(_MARK.sub("", line).strip(), self._places[int(marks[-1])])
            for line in marked.split("\n")
            if (marks := _MARK.findall(line))
        ]

    def _value(self, section: str, key: str) -> list[Line]:
        try:
            return self._lines(self._parser[section][key])
        except configparser.InterpolationError:
            place = self._lines(self._parser.get(section, key, raw=True))[0].place
            raise WerflowError(
                f"{place}: {key}: a % must start %(another_option)s. Write %% for the sign itself."
            ) from None

    def section(self, name: str, notes: Notes) -> CfgSection:
        values = {key: self._value(name, key) for key in self._parser[name]}
        options = CfgSection(f"[{name}]", self._headers[name], values, notes)
        options.accept(*self._parser.defaults())
        return options

    @property
    def names(self) -> list[str]:
        return self._parser.sections()


class Cfg:
    """A parsed cfg, with its overrides applied."""

    def __init__(self, path: Path, overrides: Sequence[str] = ()) -> None:
        parser = _Parser(path)
        for argument in overrides:
            parser.override(argument)
        self.path, self.notes = path, Notes()
        self.sections = {name: parser.section(name, self.notes) for name in parser.names}

    def __getitem__(self, name: str) -> CfgSection:
        if name not in self.sections:
            raise WerflowError(f"{self.path}: the section [{name}] is missing.")
        return self.sections[name]

    def named(self, kind: str, key: str) -> dict[str, CfgSection]:
        """The sections `[dataset1]`, `[dataset2]` and so on, by the name that `key` gives each."""
        by_name: dict[str, CfgSection] = {}
        for section in (options for name, options in self.sections.items() if kind in name):
            if (first := by_name.setdefault(section.text(key), section)) is not section:
                raise section.error(key, f"{first.title} has the same name. Rename one.")
        return by_name
