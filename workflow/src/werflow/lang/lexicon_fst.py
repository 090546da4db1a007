"""L, the transducer from phones to words, with optional silence between words."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from werflow.kaldi.programs import Kaldi
from werflow.lang.phones import Phones
from werflow.lang.words import Lexicon

START, BETWEEN, PAUSE = 0, 1, 2


@dataclass(frozen=True)
class Entry:
    word: int
    phones: tuple[int, ...]
    probability: float = 1.0
    pause: float = 0.5


def number(lexicon: Lexicon, phones: Phones) -> tuple[list[str], list[Entry]]:
    """The word table, and the pronunciations in numbers."""
    words = ["<eps>", *sorted(lexicon)]
    entries = [
        Entry(index, phones.spell(way), probability, pause)
        for index, word in enumerate(words[1:], 1)
        for way, probability, pause in lexicon[word]
    ]
    return words, entries


def backoff_symbol(phones: Phones) -> int:
    """`#0` among the phones. `#1` marks optional silence, and later ones tell words apart."""
    return len(phones) + 1


def disambiguate(entries: Sequence[Entry], phones: Phones) -> list[Entry]:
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
        marked.append(Entry(entry.word, way, entry.probability, entry.pause))
    return marked


def _arcs(
    entries: Sequence[Entry], phones: Phones, backoff_word: int | None
) -> Iterator[tuple[float, ...]]:
    (silence,), free = phones.spell([phones.silence]), PAUSE + 2
    yield START, BETWEEN, 0, 0, math.log(2)
    yield START, PAUSE, 0, 0, math.log(2)
    if backoff_word is None:
        yield PAUSE, BETWEEN, silence, 0
    else:
        yield PAUSE, PAUSE + 1, silence, 0
        yield PAUSE + 1, BETWEEN, backoff_symbol(phones) + 1, 0
        yield BETWEEN, BETWEEN, backoff_symbol(phones), backoff_word
    for entry in entries:
        state, word, cost = BETWEEN, entry.word, -math.log(entry.probability)
        for phone in entry.phones[:-1]:
            yield state, free, phone, word, cost
            state, word, cost, free = free, 0, 0.0, free + 1
        yield state, BETWEEN, entry.phones[-1], word, cost - math.log(1 - entry.pause)
        yield state, PAUSE, entry.phones[-1], word, cost - math.log(entry.pause)
    yield (BETWEEN,)


def compile_lexicon(
    kaldi: Kaldi, entries: Sequence[Entry], phones: Phones, backoff_word: int | None = None
) -> Path:
    """With `backoff_word`, the L of a decoding graph, which lets the grammar's `#0` through."""
    text, fst = kaldi.scratch / "L.txt", kaldi.scratch / "L.fst"
    with open(text, "w") as stream:
        stream.writelines(
            " ".join(map(str, arc)) + "\n" for arc in _arcs(entries, phones, backoff_word)
        )
    kaldi.run(["fstcompile", text], ["fstarcsort", "--sort_type=olabel"], stdout=fst)
    return fst
