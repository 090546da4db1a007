"""ARPA language models."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from werflow.common.errors import WerflowError
from werflow.common.files import nfc, read_lines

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
    # KenLM, SRILM and Kaldi split at these alone, so a word may hold any other blank.
    fields = line.replace("\t", " ").split(" ")
    if "" in fields:
        fields = [field for field in fields if field]
    if len(fields) - order not in (1, 2):
        raise ValueError
    backoff = _number(fields[-1]) if len(fields) - order == 2 else None
    return fields[1 : order + 1], _number(fields[0]), backoff


def _after_prose(path: str | Path) -> Iterator[tuple[int, str]]:
    """The lines that follow `\\data\\`, but for the empty ones."""
    lines = (
        (n, text) for n, line in read_lines(path, verbatim=True) if (text := line.strip(" \t"))
    )
    for _, line in lines:
        if line.strip() == "\\data\\":
            return lines
        if "\0" in line or "\\x00" in line:
            raise WerflowError(
                f"{path}: this is a binary model, or compressed other than by gzip. ARPA text is "
                "needed: give the file that it was built from."
            )
    raise WerflowError(f"{path}: no \\data\\ line. Is this an ARPA file?")


def _as_written(path: str | Path) -> Iterator[Ngram]:
    lines = _after_prose(path)
    promised: dict[int, int] = {}
    seen: Counter[int] = Counter()
    order = 0
    for number, line in lines:
        if line.startswith("\\end\\"):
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


def read_ngrams(path: str | Path) -> Iterator[Ngram]:
    """The n-grams in the file's order. Accents are composed, unless that would merge two words."""
    ngrams, first = _as_written(path), []
    for ngram in ngrams:
        first.append(ngram)
        if len(ngram[0]) > 1:
            break
    words = {ngram[0][0] for ngram in first}
    lacking = {nfc(word): word for word in sorted(words) if nfc(word) not in words}
    composed = {word: form for form, word in lacking.items()}
    if not composed:
        yield from chain(first, ngrams)
        return
    for written, probability, backoff in chain(first, ngrams):
        yield [composed.get(word, word) for word in written], probability, backoff
