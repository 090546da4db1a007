"""Reading the formats of NIST's sclite: trn, STM and CTM."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from werflow.common.errors import WerflowError
from werflow.common.files import nfc, read_lines
from werflow.common.tables import read_list
from werflow.scoring.entries import TextEntry, Texts

IGNORED = "IGNORE_TIME_SEGMENT_IN_SCORING"
_TIME = r"(\d+(?:[.,]\d*)?(?:[eE][-+]?\d+)?|[.,]\d+)"
_TRN = re.compile(r"(.*)\(\s*([^()\s]+)(?: -?[0-9]+)?\s*\)")  # Sphinx adds a score to the id
_STM = re.compile(rf"(\S+)\s+(\S+)\s+(\S+)\s+{_TIME}\s+{_TIME}(?:\s+<\S*>(?!\S))?(?:\s+(.*))?")
_CTM = re.compile(rf"(\S+)\s+(\S+)\s+(?:{_TIME}\s+{_TIME}|\*\s+\*)\s+(\S+)(?:\s+\S+){{0,3}}")
_CTM_MARKS = {"<ALT_BEGIN>": "{", "<ALT>": "/", "<ALT_END>": "}"}
_SENTENCE_MARKS = re.compile(r"</?s>", re.I)

Lines = Sequence[tuple[str, str]]
"""The place and the text of each line that is no comment."""


def _seconds(time: str) -> float:
    return float(time.replace(",", "."))


def _parse(
    lines: Lines, pattern: re.Pattern[str], expected: str
) -> Iterator[tuple[str, re.Match[str]]]:
    for place, line in lines:
        if not (match := pattern.fullmatch(line)):
            raise WerflowError(f"{place}: expected {expected}.")
        yield place, match


def _read_trn(lines: Lines) -> Iterator[TextEntry]:
    for place, match in _parse(lines, _TRN, "a line of trn: words, and an id in parentheses"):
        yield TextEntry(place, _SENTENCE_MARKS.sub(" ", match[1]), match[2], match[2])


def _read_stm(lines: Lines) -> Iterator[TextEntry]:
    expected = "a line of STM: a recording, a channel, a speaker, a start, an end and words"
    for place, match in _parse(lines, _STM, expected):
        recording, channel, speaker, start, end, text = match.groups("")
        span = _seconds(start), _seconds(end)
        key = f"{recording}-{channel}-{speaker}-{round(1000 * span[0]):08}-{round(1000 * span[1])}"
        yield TextEntry(
            place, IGNORED if text.upper() == IGNORED else text, recording, key, span, channel
        )


def _read_ctm(lines: Lines) -> Iterator[TextEntry]:
    """An entry for each word, or for each group of alternatives."""
    expected = "a line of CTM: a recording, a channel, a start, a duration and a word"
    group, depth = list[TextEntry](), 0
    for place, match in _parse(lines, _CTM, expected):
        recording, channel, start, duration, word = match.groups()
        span = (_seconds(start), _seconds(start) + _seconds(duration)) if start else None
        mark = _CTM_MARKS.get(word.upper())
        group.append(TextEntry(place, mark or word, recording, "", span, channel))
        depth += (mark == "{") - (mark == "}")
        if depth <= 0:
            timed = next((entry for entry in group if entry.span), group[0])
            yield timed._replace(text=" ".join(entry.text for entry in group))
            group = []
    if group:
        raise WerflowError(f"{group[0].place}: this <ALT_BEGIN> has no <ALT_END>. Add it.")


_READERS: dict[str, Callable[[Lines], Iterator[TextEntry]]] = {
    ".trn": _read_trn,
    ".stm": _read_stm,
    ".ctm": _read_ctm,
}


def _format_of(lines: Lines) -> str | None:
    """The ending of the format that most lines have. Whole numbers could be words, not times."""
    for ending, pattern, times in ((".ctm", _CTM, (3, 4)), (".stm", _STM, (4, 5))):
        matches = [match for _, line in lines if (match := pattern.fullmatch(line))]
        fractions = sum(not any((m[n] or "0").isdigit() for n in times) for m in matches)
        if 2 * len(matches) > len(lines) and 4 * fractions >= len(lines):
            return ending
    ids = {match[2] for _, line in lines if (match := _TRN.fullmatch(line))}
    return ".trn" if 2 * len(ids) > len(lines) else None


def read_sclite(path: Path, ending: str) -> Texts | None:
    """A file whose ending or lines show it to be trn, STM or CTM. None for any other."""

    def content(numbered: Iterator[tuple[int, str]]) -> Lines:
        stripped = ((f"{path}:{number}", nfc(line.strip())) for number, line in numbered)
        return [(place, line) for place, line in stripped if line and not line.startswith(";;")]

    cells = content(read_list(path))
    if not (form := ending if ending in _READERS else _format_of(cells)):
        return None
    # A trn line starts with a word, which may well end in a comma.
    lines = content(read_lines(path)) if form == ".trn" else cells
    return Texts(path, list(_READERS[form](lines)), sclite=True)
