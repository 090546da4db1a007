"""Finding the words of a script that puts no spaces between them, such as Japanese or Thai."""

from collections.abc import Callable, Collection, Iterable
from functools import partial
from itertools import groupby, pairwise

import icu
import regex

_LETTERS = (
    r"[[\p{L}\p{M}\p{Nl}]&&[\p{Han}\p{Hiragana}\p{Katakana}\p{Yi}\p{LB=SA}\p{Javanese}"
    r"\p{Balinese}ー\uff70\uff9e\uff9f]]"
)
RUN = regex.compile(rf"(?V1){_LETTERS}+")
"""Letters of those scripts, with nothing between them."""
_PUNCTUATED_RUN = regex.compile(
    rf"(?V1)(?P<opening>[\p{{Ps}}\p{{Pi}}]*)(?P<run>{_LETTERS}+)"
    r"(?P<closing>[\p{Pe}\p{Pf}\p{Term}]*)"
)
LONGEST_WORD = 24  # characters, each with its marks

Splitter = Callable[[str], list[str]]


def split_by_icu(run: str) -> list[str]:
    """A run's words by ICU's dictionaries of Chinese, Japanese, Thai, Lao, Khmer and Burmese."""
    boundaries = icu.BreakIterator.createWordInstance(icu.Locale.getRoot())
    boundaries.setText(units := icu.UnicodeString(run))  # it counts in UTF-16
    words = [str(units[start:end]) for start, end in pairwise([0, *boundaries])]
    # A word must come out whole when it is met again by itself.
    return words if len(words) == 1 else [part for word in words for part in split_by_icu(word)]


def split_by_lexicon(words: Collection[str], run: str) -> list[str]:
    """The fewest of `words` that cover the most of a run. What is left between them is a word too.

    >>> split_by_lexicon({"研究", "研究生", "生命", "的"}, "研究生命的起源")
    ['研究', '生命', '的', '起源']
    """
    characters = regex.findall(r"\X", run)
    # For each start, of the best split from there: characters left over, words, the first's end.
    best = {len(characters): (0, 0, 0)}
    for start in reversed(range(len(characters))):
        ends = range(start + 1, min(start + LONGEST_WORD, len(characters)) + 1)
        listed = (end for end in ends if "".join(characters[start:end]) in words)
        left_over = (best[start + 1][0] + 1, best[start + 1][1] + 1, start + 1)
        options = [*((best[end][0], best[end][1] + 1, end) for end in listed), left_over]
        best[start] = min(options, key=lambda option: (*option[:2], -option[2]))
    pieces, start = [], 0
    while start < len(characters):
        pieces.append("".join(characters[start : (start := best[start][2])]))
    groups = groupby(pieces, words.__contains__)
    return [word for known, group in groups for word in (group if known else ["".join(group)])]


def splitter(words: Iterable[str]) -> Splitter:
    """What splits runs: those of a lexicon's words that are in such a script, or else ICU."""
    listed = frozenset(filter(RUN.search, words))
    return partial(split_by_lexicon, listed) if listed else split_by_icu


def lacks_spaces(lines: Iterable[str]) -> bool:
    """Whether text is in such a script, and nobody has put spaces between its words.

    >>> lacks_spaces(["今日は天気です。"]), lacks_spaces(["今日 は 天気予報"]), lacks_spaces(["a"])
    (True, False, False)
    """
    runs = [run for line in lines if not line.isascii() for run in RUN.findall(line)]
    return sum(len(split_by_icu(run)) for run in runs) > 2 * len(runs)


def split_token(token: str, split: Splitter) -> list[str]:
    """A written token's words, each with its punctuation. A number stays with the word after it.

    >>> split_token("「今日は」3月です。OK", splitter(["今日", "は", "月", "です"]))
    ['「今日', 'は」', '3月', 'です。', 'OK']
    """

    def spaced(match: regex.Match[str]) -> str:
        gap = "" if token[: match.start()][-1:].isdigit() else " "
        return f"{gap}{match['opening']}{' '.join(split(match['run']))}{match['closing']} "

    return _PUNCTUATED_RUN.sub(spaced, token).split()
