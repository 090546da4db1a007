"""Dealing the training speech into parts of equal size."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from werflow.hmm.alignment import GraphCompiler, Part
from werflow.kaldi.ark import scan

PART_FRAMES = 50_000
MAX_PARTS = 64


@dataclass(frozen=True, slots=True)
class Spoken:
    entry: str
    """Where the features are, as an scp line has it."""
    frames: int
    dim: int
    text: str
    speaker: str | None = None


def list_speech(
    archive: Path, text: Mapping[str, str], speakers: Mapping[str, str] | None
) -> list[Spoken]:
    """Speakers of different archives are different people."""
    named = {key: f"{archive} {speaker}" for key, speaker in (speakers or {}).items()}
    return [
        Spoken(f"{archive}:{at}", len(matrix), matrix.shape[1], text[key], named.get(key))
        for key, at, matrix in scan(archive)
    ]


def shortest(speech: Sequence[Spoken], frames: int) -> list[Spoken]:
    """Up to so many frames, spread over the shorter utterances, which a flat start aligns best."""
    total = sum(each.frames for each in speech)
    if total <= frames:
        return list(speech)
    ordered = sorted(speech, key=lambda each: each.frames)
    pool, size = [], 0
    for each in ordered:
        if size < max(frames, total // 4):
            pool.append(each)
            size += each.frames
    return pool[:: max(size // frames, 1)]


def _shares(speech: Sequence[Spoken], count: int) -> list[list[int]]:
    """Each part's utterances. Where speakers are named, each goes whole to the emptiest part."""
    if speech[0].speaker is None:
        return [list(range(first, len(speech), count)) for first in range(count)]
    groups: dict[str | None, list[int]] = {}
    for number, each in enumerate(speech):
        groups.setdefault(each.speaker, []).append(number)
    shares: list[list[int]] = [[] for _ in range(count)]
    for members in sorted(groups.values(), key=len, reverse=True):
        min(shares, key=len).extend(members)
    return [sorted(share) for share in shares if share]


def deal(speech: Sequence[Spoken], compiler: GraphCompiler) -> list[Part]:
    """Utterances are keyed by number, since two training sets may use the same ids."""
    wanted = max(sum(each.frames for each in speech) / PART_FRAMES, 2)
    count = min(2 ** round(math.log2(wanted)), MAX_PARTS, len(speech))
    parts = []
    for index, share in enumerate(_shares(speech, count)):
        members = {f"{number:09d}": speech[number] for number in share}
        scp = compiler.kaldi.scratch / f"part{index}.scp"
        scp.write_text("".join(f"{key} {each.entry}\n" for key, each in members.items()))
        text = ((key, each.text) for key, each in members.items())
        parts.append(compiler.part(f"part{index}", f"scp:{scp}", text))
        parts[-1].speakers = {key: each.speaker for key, each in members.items() if each.speaker}
    return parts
