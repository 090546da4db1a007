"""Dealing the training speech into parts of equal size."""

import math
from bisect import bisect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from operator import attrgetter
from pathlib import Path
from typing import TypeVar

from werflow.hmm.alignment import GraphCompiler, Part
from werflow.kaldi.ark import headers

PART_FRAMES = 50_000
MAX_PARTS = 64

Item = TypeVar("Item")


@dataclass(frozen=True, slots=True)
class Spoken:
    """One training utterance."""

    entry: str
    """Where the features are, as an scp line has it."""
    frames: int
    dim: int
    text: str
    speaker: str | None = None


def list_speech(
    archive: Path, text: Mapping[str, str], speakers: Mapping[str, str] | None
) -> list[Spoken]:
    """An archive's utterances. Speakers of different archives are different people."""
    named = {key: f"{archive} {speaker}" for key, speaker in (speakers or {}).items()}
    return [
        Spoken(f"{archive}:{at}", frames, dim, text[key], named.get(key))
        for key, at, frames, dim in headers(archive)
    ]


def spread(
    speech: Sequence[Item], frames: int, length: Callable[[Item], int] = attrgetter("frames")
) -> list[Item]:
    """About so many frames, taken at even steps, and so from all speakers alike."""
    share = frames / sum(map(length, speech))
    return [e for n, e in enumerate(speech) if math.ceil(n * share) < math.ceil((n + 1) * share)]


def shortest(speech: Sequence[Spoken], frames: int) -> list[Spoken]:
    """About so many frames, spread over the shorter utterances, which a flat start aligns best."""
    ordered = sorted(speech, key=lambda spoken: spoken.frames)
    totals = list(accumulate(spoken.frames for spoken in ordered))
    return spread(ordered[: bisect(totals, max(frames, totals[-1] // 4)) + 1], frames)


def deal(speech: Mapping[str, Spoken], compiler: GraphCompiler) -> list[Part]:
    """Deal the utterances into a power of two of parts, each with its transcripts."""
    wanted = max(sum(spoken.frames for spoken in speech.values()) / PART_FRAMES, 2)
    count, keys = min(2 ** round(math.log2(wanted)), MAX_PARTS, len(speech)), list(speech)
    shares = (keys[first::count] for first in range(count))
    parts = [Part(compiler.kaldi, {key: speech[key].entry for key in share}) for share in shares]
    for part in parts:
        compiler.transcribe(part, {key: speech[key].text for key in part.keys})
    return parts
