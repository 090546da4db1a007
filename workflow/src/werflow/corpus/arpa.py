"""ARPA language models."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from werflow.corpus.utterance import split_words
from werflow.errors import WerflowError
from werflow.files import read_lines

Ngram = tuple[list[str], float, float | None]
"""Words, their log10 probability, and the back-off weight if there is one."""

_COUNT = re.compile(r"ngram\s+([0-9]{1,2})\s*=\s*([0-9]{1,15})")
_SECTION = re.compile(r"\\([0-9]{1,2})-grams:")


def _number(text: str) -> float:
    value = float(text)
    if math.isnan(value) or value == math.inf:
        raise ValueError
    return max(value, -99.0)


def _ngram(line: str, order: int) -> Ngram:
    fields = split_words(line)
    if len(fields) - order not in (1, 2):
        raise ValueError
    backoff = _number(fields[-1]) if len(fields) - order == 2 else None
    return fields[1 : order + 1], _number(fields[0]), backoff


def read_ngrams(path: str | Path) -> Iterator[Ngram]:
    """The n-grams in the file's order. Prose may stand before the `\\data\\` line."""
    lines = ((number, text) for number, line in read_lines(path) if (text := line.strip()))
    if not any(line == "\\data\\" for _, line in lines):
        raise WerflowError(f"{path}: no \\data\\ line. Is this an ARPA file?")
    promised: dict[int, int] = {}
    seen: Counter[int] = Counter()
    order = 0
    for number, line in lines:
        if line == "\\end\\":
            break
        if line[0] == "\\" and (match := _SECTION.fullmatch(line)) and int(match[1]) == order + 1:
            order += 1
        elif not order and (match := _COUNT.fullmatch(line)):
            promised[int(match[1])] = int(match[2])
        else:
            try:
                yield _ngram(line if order else "", order)
            except ValueError:
                expected = f"a log probability and {order} words" if order else "`ngram N=COUNT`"
                raise WerflowError(f"{path}:{number}: expected {expected}.") from None
            seen[order] += 1
    else:
        raise WerflowError(f"{path}: no \\end\\ line, so the file is cut short. Copy it again.")
    for size, count in promised.items():
        if seen[size] != count:
            raise WerflowError(
                f"{path}: the header says `ngram {size}={count}`, but there are {seen[size]}. "
                "Mend the header if you edited the file."
            )
