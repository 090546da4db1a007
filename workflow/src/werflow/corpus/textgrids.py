"""Reading the tiers of Praat's TextGrid files."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from werflow.common.errors import WerflowError
from werflow.common.files import read_text
from werflow.corpus.tiers import Tier, interval

# The long and the short format have the same strings and numbers. All else is for the eye.
_VALUE = re.compile(r'"((?:[^"]|"")*)"|(?<!\S)(-?[0-9][0-9.eE+-]*)(?!\S)|![^\n]*')


def _values(text: str) -> Iterator[tuple[str, int]]:
    """Each string or number, with its line."""
    line, position = 1, 0
    for match in _VALUE.finditer(text):
        line, position = line + text.count("\n", position, match.start()), match.start()
        if match[0][0] != "!":
            yield match[2] or match[1].replace('""', '"'), line


def read_textgrid(path: Path) -> list[Tier]:
    """The interval tiers in the file's order, without their blank intervals."""
    values, tiers = _values(read_text(path)), []
    try:
        (_, _), (kind, _), _, _, (count, _) = islice(values, 5)
        for _ in range(int(count) if kind == "TextGrid" else int(kind)):
            (kind, _), (name, _), _, (seconds, _), (size, _) = islice(values, 5)
            intervals = []
            for _ in range(int(size)):
                if kind != "IntervalTier":
                    _, _ = islice(values, 2)
                    continue
                (start, _), (end, _), (label, line) = islice(values, 3)
                if label.strip():
                    span = (max(float(start), 0), float(end))
                    intervals.append(interval(label, span, f"{path}:{line}"))
            tiers += (
                [Tier(name.strip(), intervals, float(seconds))] if kind == "IntervalTier" else []
            )
    except ValueError:
        raise WerflowError(
            f"{path}: not a TextGrid, or one that is cut short. Save it from Praat as a text file."
        ) from None
    return tiers
