"""Pronunciations: from Kaldi's `lexicon(p).txt`, CMUdict, MFA's dictionaries, or the letters."""

import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path

from werflow.common.errors import Problems, WerflowError
from werflow.common.tables import read_list
from werflow.corpus.case import fold, lower
from werflow.corpus.letters import JOINERS, alike, unifier
from werflow.corpus.text import split_words
from werflow_runtime.sounds import Sounds, sounds_of

Pronunciations = dict[tuple[str, ...], float]
"""Phone sequences, each with its probability."""

RESERVED_WORDS = frozenset({"<eps>", "<s>", "</s>", "#0"})
MANY = 50  # entries, among which any real phone recurs
_SILENT = ".,;:!?'’\"“”()-_#"
_VARIANT = re.compile(r"(?<=.)\([0-9]+\)$")
_RESERVED_PHONE = re.compile("<eps>|#[0-9]+")
_NUMBER = re.compile(r"[0-9]*[.,]?[0-9]+(?:[eE][-+]?[0-9]+)?|[01]\.")
_NO_NUMBER = re.compile(r"NaN|-?inf|[Nn]/[Aa]|#N/A|#[A-Z/0]+[!?]|\d+．\d+")  # in its column
_HEADER = re.compile(r"words? (\w+ )*(pronunciation|phone|phoneme|transcription)s?", re.I)

_Line = tuple[int, str, tuple[str, ...]]
"""Its number, its word and its other fields."""


def is_marker(word: str) -> bool:
    """Whether a word is a tag such as <unk> or [noise], which has neither spelling nor case."""
    return len(word) > 2 and (word[0] + word[-1] in ("<>", "[]") or word == "!SIL")


def comparable(word: str, language: str | None) -> str:
    """A word in small letters, and the same however its language lets it be typed.

    >>> comparable("كتاب\u200cها", "fa") == comparable("کتابها", "fa")
    True
    """
    unified = alike(unifier(language, kept=True)(word)) if language else word
    return lower(unified, language)


@dataclass(frozen=True)
class Lexicon:
    """Words with their pronunciations."""

    entries: dict[str, Pronunciations]
    language: str | None = None

    def _respelled(self, spell: Callable[[str, str | None], str]) -> dict[str, Pronunciations]:
        merged: dict[str, Pronunciations] = {}
        for word, pronunciations in self.entries.items():
            merged.setdefault(spell(word, self.language), {}).update(pronunciations)
        return merged

    @cached_property
    def _lowered(self) -> dict[str, Pronunciations]:
        return self._respelled(lower)

    @cached_property
    def _folded(self) -> dict[str, Pronunciations]:
        """The words by their capitals. It is tried after `_lowered`, as it takes Maße for Masse."""
        return self._respelled(fold)

    @cached_property
    def _unified(self) -> dict[str, Pronunciations]:
        return self._respelled(comparable) if self.language else {}

    @cached_property
    def _elided(self) -> dict[str, Pronunciations]:
        """The words without the apostrophes at their edges, which normalising drops
        from the text.
        """
        return {word.strip("'"): ways for word, ways in self._unified.items() if "'" in word}

    def lookup(self, word: str) -> Pronunciations:
        """A word's pronunciations, those of the word in another case or spelling, or none."""
        return (
            self.entries.get(word)
            or self._lowered.get(lower(word, self.language))
            or self._folded.get(fold(word, self.language))
            or self._unified.get(key := comparable(word, self.language))
            or self._elided.get(key, {})
        )

    @cached_property
    def phones(self) -> list[str]:
        return sorted(set(chain.from_iterable(chain.from_iterable(self.entries.values()))))


def spelled(
    words: Iterable[str],
    language: str | None = None,
    sounded: str = "",
    table: Sounds | None = None,
) -> Lexicon:
    """A lexicon whose phones are the words' letters, or the `table`'s sounds for them.

    Punctuation is silent, unless it is `sounded` or in the table.

    >>> spelled(["It's", "<unk>"]).entries, spelled(["k'a"], sounded="'").phones
    ({"It's": {('i', 't', 's'): 1.0}}, ["'", 'a', 'k'])
    """
    silent = set(_SILENT + (JOINERS if language else "")).difference(sounded)
    table = dict.fromkeys(silent, "") | dict(table) if table else {}
    letters = {
        word: tuple(c for c in sounds_of(lower(word, language), table) if table or c not in silent)
        for word in words
    }
    entries = {w: {way: 1.0} for w, way in letters.items() if way and not is_marker(w)}
    return Lexicon(entries, language)


def _without_comment(line: str) -> str:
    if "#" not in line and ";;;" not in line:  # nearly every line, and much quicker
        return line
    if re.match(r"\s*(;;;|#+(\s|$)(?![A-Z0-9 ]+$)|##)", line):
        return ""
    return re.sub(r"(?<=\S)\s+#(\s.*)?$", "", line)


def _is_phrase(line: str) -> bool:
    """Whether a line is for several words, which no one word of a transcript can match."""
    words, _, phones = line.strip().partition("\t")
    return bool(phones) and len(parts := words.split()) > 1 and not _NUMBER.fullmatch(parts[1])


def _title_lines(rows: list[_Line]) -> int:
    """How many lines are a title: a few above an empty one, whose "phones" are no word's."""
    count = next((n for n in (1, 2, 3) if rows[n + 1 :] and rows[n][0] > rows[n - 1][0] + 1), 0)
    title, body = rows[:count], rows[count:]
    if not title or body[1][0] > body[0][0] + 1 or any(is_marker(word) for _, word, _ in title):
        return 0
    fields = set(chain.from_iterable(rest for _, _, rest in title))
    weighted = all(rest and _NUMBER.fullmatch(rest[0]) for _, _, rest in body[1:])
    telling = len(body) >= MANY or (weighted and not any(map(_NUMBER.fullmatch, fields)))
    return count if telling and all(fields.isdisjoint(rest) for _, _, rest in body) else 0


def _entry_lines(path: str | Path) -> list[_Line]:
    """The lines that are entries. Equal fields are one object, to spare memory."""
    rows = [
        (number, fields[0], tuple(map(sys.intern, fields[1:])))
        for number, line in read_list(path)
        if (fields := split_words(_without_comment(line)))
        and not ("\t" in line and _is_phrase(line))
    ]
    rows = rows[_title_lines(rows) :]
    headed = rows and _HEADER.fullmatch(" ".join([rows[0][1], *rows[0][2]]))
    return rows[1:] if headed else rows


def _numbers(rows: list[_Line], fields: set[str]) -> dict[str, float]:
    """The fields that are numbers when they follow a word. Phones may be named by digits too."""
    numbers = {field: float(field.replace(",", ".")) for field in filter(_NUMBER.fullmatch, fields)}
    leading = [rest[0] for _, _, rest in rows if rest and rest[0] in numbers]
    mostly = 2 * sum(numbers[field] <= 1 for field in leading) > len(rows)
    return numbers if mostly or not all(map(str.isdigit, leading)) else {}


def _weighted(fields: tuple[str, ...], numbers: dict[str, float]) -> tuple[float, tuple[str, ...]]:
    """The probability and the phones. MFA may follow the first with three numbers about silence."""
    if not fields or fields[0] not in numbers:
        return 1.0, fields
    silence = fields[1:4]
    has_silence = len(fields) > 4 and all(field in numbers for field in silence)
    has_silence = has_silence and not all(map(str.isdigit, (*silence, fields[4])))
    return numbers[fields[0]], fields[4 if has_silence else 1 :]


def _check_spacing(path: str | Path, entries: dict[str, Pronunciations]) -> None:
    """Refuse a lexicon such as `red /ɹɛd/`, in which each word would be one phone of its own."""
    whole = {way for ways in entries.values() for way in ways if len(way) == 1}
    if len(whole) > max(len(entries) / 2, 4 * MANY):
        raise WerflowError(
            f"{path}: most words have one phone that no other has, such as {min(whole)[0]!r}. "
            "Put a space between the phones of each pronunciation."
        )


def read_lexicon(path: str | Path, language: str | None = None) -> Lexicon:
    """A lexicon file's entries, sorted. All its faulty lines are reported together."""
    rows, problems = _entry_lines(path), Problems()
    fields = set(chain.from_iterable(rest for _, _, rest in rows))
    numbers, reserved = _numbers(rows, fields), set(filter(_RESERVED_PHONE.fullmatch, fields))
    fractions = {field for field in filter(_NUMBER.fullmatch, fields) if not field.isdigit()}
    fractions |= set(filter(_NO_NUMBER.fullmatch, fields)) if numbers else set()
    entries: dict[str, Pronunciations] = {}
    for number, word, rest in rows:
        probability, phones = _weighted(rest, numbers) if numbers else (1.0, rest)
        if not 0 < probability <= 1:
            problems.error(f"{path}:{number}: expected a probability above 0, up to 1.", "weight")
        elif fractions and not fractions.isdisjoint(phones[: 2 if numbers else 1]):
            problems.error(f"{path}:{number}: expected one number or four, then phones.", "numbers")
        elif not phones:
            problems.error(f"{path}:{number}: {word!r} has no phones. Add them.", "phones")
        elif reserved and not reserved.isdisjoint(phones):
            problems.error(f"{path}:{number}: <eps> and #0, #1... cannot be phones.", "reserved")
        elif (word := _VARIANT.sub("", word) if "(" in word else word) in entries:
            entries[word][phones] = max(probability, entries[word].get(phones, 0))
        elif word not in RESERVED_WORDS:
            entries[word] = {phones: probability}
    problems.raise_errors()
    if not entries:
        raise WerflowError(f"{path}: the lexicon has no entries.")
    _check_spacing(path, entries)
    entries |= {word: dict(sorted(ways.items())) for word, ways in entries.items() if len(ways) > 1}
    return Lexicon({word: entries[word] for word in sorted(entries)}, language)
