"""How often each pronunciation is used, and followed by silence, in the aligned training speech."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, chain
from pathlib import Path
from typing import NamedTuple

from werflow.common.files import write_json
from werflow.kaldi.programs import Kaldi
from werflow.lang.phones import Phones
from werflow.lang.words import Lexicon, Pronunciation, Transcripts
from werflow_runtime.segments import Word

Way = tuple[int, ...]
Counts = dict[str, dict[str, list[int]]]
"""By word, then by its phones: how often it was spoken, and how often silence followed."""

PRIOR_WEIGHT = 2  # a rare word's silence leans on that of all words, as if seen so many times


def _reached(
    phones: Sequence[int], words: Sequence[Sequence[Way]], silence: int
) -> list[dict[int, tuple[int, int, bool]]]:
    """For each word, how each position is reached: from where, by which way, and the pause."""

    def ends(end: int) -> Iterator[tuple[int, bool]]:
        yield end, False
        if end < len(phones) and phones[end] == silence:
            yield end + 1, True

    reached = [{end: (0, 0, False) for end, _ in ends(0)}]
    for ways in words:
        reached.append(
            {
                end: (start, number, paused)
                for start in reached[-1]
                for number, way in enumerate(ways)
                if tuple(phones[start : start + len(way)]) == way
                for end, paused in ends(start + len(way))
            }
        )
    return reached


def whole_words(
    phones: Sequence[int], words: Sequence[Sequence[Way]], silence: int
) -> tuple[int, int]:
    """How many phones and words are left of a path without the word in which it breaks off.

    >>> whole_words([1, 5, 6, 1, 7], [[(5, 6)], [(7, 8)]], silence=1)
    (4, 1)
    """
    reached = list(filter(None, _reached(phones, words, silence)))
    return max(reached[-1]), len(reached) - 1


def match(
    phones: Sequence[int], words: Sequence[Sequence[Way]], silence: int
) -> list[tuple[int, bool]] | None:
    """Which of each word's ways the phones spell, and whether silence follows it.

    >>> match([1, 5, 6, 1, 7], [[(5,), (5, 6)], [(7,)]], silence=1)
    [(1, True), (0, False)]
    """
    reached = _reached(phones, words, silence)
    position, chosen = len(phones), []
    if position not in reached[-1]:
        return None
    for steps in reversed(reached[1:]):
        position, number, paused = steps[position]
        chosen.append((number, paused))
    return chosen[::-1]


class SpokenWord(NamedTuple):
    """A word on an alignment, with the pronunciation that was chosen and its phones' frames."""

    text: str
    way: Pronunciation | None
    """None for an OOV."""
    phones: list[tuple[int, int, int]]
    """Each phone's number, its first frame, and the frame after its last."""
    paused: bool

    def timed(self, offset: float, frame_shift: float) -> Word:
        """The word with its times in a recording, where its first frame would be at `offset`."""
        first, last = self.phones[0][1], self.phones[-1][2]
        return Word(self.text, offset + first * frame_shift, offset + last * frame_shift)


def _timed_phones(line: str) -> tuple[str, list[tuple[int, int, int]]]:
    key, *fields = line.replace(" ; ", " ").split()
    ends = list(accumulate(map(int, fields[1::2])))
    return key, list(zip(map(int, fields[::2]), [0, *ends], ends, strict=False))


def spoken_words(
    kaldi: Kaldi,
    phones: Phones,
    model: Path,
    alignments: Path,
    transcripts: Transcripts,
    partial: bool = False,
) -> Iterator[tuple[str, list[SpokenWord]]]:
    """Each aligned utterance's words, with the phones that they were said with.

    With `partial`, a path may break off within a word, as a decoder's does.
    """
    lexicon = transcripts.lexicon
    spelled = {word: [phones.spell(way.phones) for way in ways] for word, ways in lexicon.items()}
    unknown, (silence,) = [phones.spell([phones.unknown])], phones.spell([phones.silence])
    files = [kaldi.plain(model), f"ark:{kaldi.plain(alignments)}", "ark,t:-"]
    printed = kaldi.run(["ali-to-phones", "--write-lengths=true", *files])
    for key, timed in map(_timed_phones, printed.splitlines()):
        words = transcripts.text[key].split()
        ways = [spelled.get(word, unknown) for word in words]
        if partial:
            last, count = whole_words([phone for phone, _, _ in timed], ways, silence)
            timed, words, ways = timed[:last], words[:count], ways[:count]
        chosen = match([phone for phone, _, _ in timed], ways, silence)
        if chosen is None:
            continue
        lengths = [len(options[number]) for options, (number, _) in zip(ways, chosen, strict=True)]
        # What the words and their pauses leave over is the silence before the first.
        at, spoken = len(timed) - sum(lengths) - sum(paused for _, paused in chosen), []
        for word, length, (number, paused) in zip(words, lengths, chosen, strict=True):
            way = lexicon[word][number] if word in lexicon else None
            spoken.append(SpokenWord(word, way, timed[at : at + length], paused))
            at += length + paused
        yield key, spoken


def count_pronunciations(
    kaldi: Kaldi,
    phones: Phones,
    model: Path,
    chunks: Iterable[tuple[Path, Transcripts]],
    target: Path,
) -> None:
    """Write `Counts` as JSON, from each chunk's alignments and transcripts."""
    counts: Counts = {}
    for alignments, transcripts in chunks:
        spoken = spoken_words(kaldi, phones, model, alignments, transcripts)
        for word, way, _, paused in chain.from_iterable(words for _, words in spoken):
            if way:
                pair = counts.setdefault(word, {}).setdefault(" ".join(way.phones), [0, 0])
                pair[0] += 1
                pair[1] += paused
    write_json(target, counts)


def _weighted(
    ways: Sequence[Pronunciation], seen: Mapping[str, list[int]], usual: float
) -> list[Pronunciation]:
    counts = [seen.get(" ".join(way.phones), [0, 0]) for way in ways]
    # The likeliest way costs nothing, so that a word does not lose by having several.
    odds = [times + way.probability for (times, _), way in zip(counts, ways, strict=True)]
    pauses = [(paused + PRIOR_WEIGHT * usual) / (times + PRIOR_WEIGHT) for times, paused in counts]
    return [
        Pronunciation(way.phones, weight / max(odds), pause)
        for way, weight, pause in zip(ways, odds, pauses, strict=True)
    ]


def with_probabilities(lexicon: Lexicon, counts: Counts) -> Lexicon:
    """The lexicon with each pronunciation's probability, and that of silence, from `counts`.

    A probability that the lexicon gives counts as that share of one more occurrence.
    """
    pairs = [pair for seen in counts.values() for pair in seen.values()]
    usual = (sum(paused for _, paused in pairs) + 1) / (sum(times for times, _ in pairs) + 2)
    return {word: _weighted(ways, counts.get(word, {}), usual) for word, ways in lexicon.items()}
