"""Transcripts in Praat's TextGrids: a tier for each speaker, an interval for each utterance."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations, islice
from pathlib import Path
from typing import NamedTuple

from werflow.common.errors import WerflowError, suggest
from werflow.common.files import read_text

# The long and the short format have the same strings and numbers. All else is for the eye.
_VALUE = re.compile(r'"((?:[^"]|"")*)"|(?<!\S)(-?[0-9][0-9.eE+-]*)(?!\S)|![^\n]*')
_WORDS = re.compile(r"(.* - )?words?", re.I)
_PHONES = re.compile(r"(.* - )?phon(e|eme)s?", re.I)
_NOT_SPEECH = re.compile(r"notes?|comments?|translations?|gloss(es)?", re.I)
_PAUSES = ("", "sil", "sp", "<eps>")


class Turn(NamedTuple):
    text: str
    span: tuple[float, float] | None = None
    """None for the whole recording."""
    speaker: str = ""
    line: int = 1


def _values(text: str) -> Iterator[tuple[str, int]]:
    line, position = 1, 0
    for match in _VALUE.finditer(text):
        line, position = line + text.count("\n", position, match.start()), match.start()
        if match[0][0] != "!":
            yield match[2] or match[1].replace('""', '"'), line


def _tiers(path: Path) -> list[tuple[str, list[Turn]]]:
    """The interval tiers by name, without their blank intervals."""
    values, tiers = _values(read_text(path)), []
    try:
        (_, _), (kind, _), _, _, (count, _) = islice(values, 5)
        for _ in range(int(count) if kind == "TextGrid" else int(kind)):
            (kind, _), (name, _), _, _, (size, _) = islice(values, 5)
            turns = []
            for _ in range(int(size)):
                if kind != "IntervalTier":
                    _, _ = islice(values, 2)
                    continue
                (start, _), (end, _), (label, line) = islice(values, 3)
                if label.strip():
                    turns.append(
                        Turn(label, (max(float(start), 0), float(end)), name.strip(), line)
                    )
            tiers += [(name.strip(), turns)] if turns else []
    except ValueError:
        raise WerflowError(
            f"{path}: not a TextGrid, or one that is cut short. Save it from Praat as a text file."
        ) from None
    return tiers


def _check_apart(tiers: list[tuple[str, list[Turn]]], path: Path) -> None:
    for (name, turns), (other, others) in combinations(tiers, 2):
        same = {turn.span for turn in turns} & {turn.span for turn in others}
        if 2 * len(same) > min(len(turns), len(others)):
            raise WerflowError(
                f"{path}: tiers {name!r} and {other!r} mark the same times, so they are not two "
                f"speakers. Name those that hold speech in the dataset's `tiers: [{name}]`."
            )


def read_turns(path: Path, wanted: Sequence[str] = ()) -> list[Turn]:
    """A tier of single words, as an aligner writes it, is one transcript for the recording."""
    every = _tiers(path)
    if wanted:
        tiers = [tier for tier in every if tier[0] in wanted]
        if every and not tiers:
            known = suggest(wanted[0], (name for name, _ in every))
            raise WerflowError(f"{path}: no tier with text is named {wanted[0]!r}.{known}")
    else:
        tiers = [t for t in every if not (_PHONES.fullmatch(t[0]) or _NOT_SPEECH.fullmatch(t[0]))]
    if not (spoken := [tier for tier in tiers if not _WORDS.fullmatch(tier[0])]):
        words = sorted((turn.span, turn.text.strip()) for _, turns in tiers for turn in turns)
        return [Turn(" ".join(word for _, word in words if word not in _PAUSES))]
    if not wanted:
        _check_apart(spoken, path)
    # A lone tier's name is more likely "sentence" than a person's.
    return [
        turn if len(spoken) > 1 else turn._replace(speaker="")
        for _, turns in spoken
        for turn in turns
    ]
