"""What a held-out set shares with what is learnt from: speech, speakers and sentences."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path

from werflow.common.files import nfc, read_lines
from werflow.corpus.case import fold
from werflow.pipeline.data.sources import Item

COVERED = 0.9  # of a held-out utterance, by one of another set that is cut from the same recording
TELLING = 6  # words; shorter sentences are in any large text by chance
_LINES = 2000  # that are searched together
_WORD = re.compile(r"[^\W_]+")


def _covers(other: Item, item: Item) -> bool:
    ends = (each.start + each.frames for each in (other, item))
    return min(ends) - max(other.start, item.start) >= COVERED * item.frames


def same_speech(held_out: Mapping[str, Item], others: Mapping[str, Item]) -> dict[str, str]:
    """The held-out ids whose samples or features are among the others, each with its id there."""
    by_recording: dict[str, list[str]] = {}
    for key, item in held_out.items():
        by_recording.setdefault(item.content, []).append(key)
    # A command that dithers gives other samples each time, and is still the same command.
    by_digest, twins = {item.digest: key for key, item in held_out.items()}, dict[str, str]()
    for name, other in others.items():
        if other.content in by_recording:
            twins |= {k: name for k in by_recording[other.content] if _covers(other, held_out[k])}
        elif other.digest in by_digest:
            twins[by_digest[other.digest]] = name
    return dict(sorted(twins.items()))


def plain_words(text: str, language: str | None) -> list[str]:
    """
    >>> plain_words("“Don’t,” she said.", None)
    ['don', 't', 'she', 'said']
    """
    return _WORD.findall(fold(nfc(text), language))


def _blocks(path: Path, language: str | None) -> Iterator[list[list[str]]]:
    lines = (plain_words(line, language) for _, line in read_lines(path))
    while block := list(islice(lines, _LINES)):
        yield block


def sentences_in(path: Path, sentences: Iterable[str], language: str | None) -> list[str]:
    """Those that are a line of a text, or are long and anywhere in it, however it is wrapped."""
    wanted = {tuple(words): each for each in sentences if (words := plain_words(each, language))}
    by_start: dict[tuple[str, ...], list[tuple[str, ...]]] = {}
    for each in (each for each in wanted if len(each) >= TELLING):
        by_start.setdefault(each[:TELLING], []).append(each)
    found, longest = set[tuple[str, ...]](), max(map(len, wanted), default=1)
    run: list[str] = []
    for block in _blocks(path, language):
        found |= wanted.keys() & map(tuple, block)
        run = run[-longest:] + [word for line in block for word in line]
        if starts := by_start.keys() & zip(*(run[n:] for n in range(TELLING)), strict=False):
            text = f" {' '.join(run)} "
            found |= {x for start in starts for x in by_start[start] if f" {' '.join(x)} " in text}
    return sorted(wanted[each] for each in found)
