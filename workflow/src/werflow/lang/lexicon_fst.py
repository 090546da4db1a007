"""L, the transducer from phones to words, with optional silence between words."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from werflow.kaldi.programs import Kaldi
from werflow.lang.phones import Phones
from werflow.lang.words import Lexicon
from werflow_runtime.segments import JOIN

START, BETWEEN, PAUSE, PAUSED, WITHIN = range(5)  # only subword units lead to the last


@dataclass(frozen=True)
class NumberedEntry:
    """One pronunciation of a word or subword unit, in numbers."""

    word: int
    phones: tuple[int, ...]
    probability: float = 1.0
    pause: float = 0.5
    opens: bool = True
    closes: bool = True
    """A subword unit has two entries: one closes its word, and one is followed by more of it."""


def number(lexicon: Lexicon, phones: Phones) -> tuple[list[str], list[NumberedEntry]]:
    """The word table, and the pronunciations in numbers."""
    words = ["<eps>", *sorted(lexicon)]
    opening = [not word.startswith(JOIN) for word in words[1:]]
    endings = (True,) if all(opening) else (True, False)
    entries = [
        NumberedEntry(index, phones.spell(way, opens, closes), probability, pause, opens, closes)
        for index, (word, opens) in enumerate(zip(words[1:], opening, strict=True), 1)
        for way, probability, pause in lexicon[word]
        for closes in endings
    ]
    return words, entries


def backoff_symbol(phones: Phones) -> int:
    """`#0` among the phones. `#1` marks optional silence, and later ones tell words apart."""
    return len(phones) + 1


def disambiguate(entries: Sequence[NumberedEntry], phones: Phones) -> list[NumberedEntry]:
    """End homophones, and words that begin others, in a symbol, so that LG can be determinised."""
    counts = Counter(entry.phones for entry in entries)
    prefixes = {way[:length] for way in counts for length in range(1, len(way))}
    prefixes.add(phones.spell([phones.silence]))
    used: Counter[tuple[int, ...]] = Counter()
    marked = []
    for entry in entries:
        way = entry.phones
        if counts[way] > 1 or way in prefixes:
            used[way] += 1
            way += (backoff_symbol(phones) + 1 + used[way],)
        marked.append(replace(entry, phones=way))
    return marked


def _arcs(
    entries: Sequence[NumberedEntry], phones: Phones, backoff_word: int | None
) -> Iterator[tuple[float, ...]]:
    (silence,), free = phones.spell([phones.silence]), WITHIN + 1
    yield START, BETWEEN, 0, 0, math.log(2)
    yield START, PAUSE, 0, 0, math.log(2)
    if backoff_word is None:
        yield PAUSE, BETWEEN, silence, 0
    else:
        yield PAUSE, PAUSED, silence, 0
        yield PAUSED, BETWEEN, backoff_symbol(phones) + 1, 0
        yield BETWEEN, BETWEEN, backoff_symbol(phones), backoff_word
        yield WITHIN, WITHIN, backoff_symbol(phones), backoff_word
    for entry in entries:
        state = BETWEEN if entry.opens else WITHIN
        word, cost = entry.word, -math.log(entry.probability)
        for phone in entry.phones[:-1]:
            yield state, free, phone, word, cost
            state, word, cost, free = free, 0, 0.0, free + 1
        ends = {BETWEEN: 1 - entry.pause, PAUSE: entry.pause} if entry.closes else {WITHIN: 1}
        for end, chance in ends.items():
            yield state, end, entry.phones[-1], word, cost - math.log(chance)
    yield (BETWEEN,)


def compile_lexicon(
    kaldi: Kaldi, entries: Sequence[NumberedEntry], phones: Phones, backoff_word: int | None = None
) -> Path:
    """Compile L. With `backoff_word` it is a decoding graph's, and lets G's `#0` through."""
    text, fst = kaldi.scratch / "L.txt", kaldi.scratch / "L.fst"
    with open(text, "w") as stream:
        stream.writelines(
            " ".join(map(str, arc)) + "\n" for arc in _arcs(entries, phones, backoff_word)
        )
    kaldi.run(["fstcompile", text], ["fstarcsort", "--sort_type=olabel"], stdout=fst)
    return fst
