"""Utterances as the decoder takes them: a long one is cut at its pauses, to bound memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from werflow.corpus import audio
from werflow.corpus.utterance import Utterance
from werflow.errors import Problems, WerflowError

LONGEST = 60.0  # seconds
SEARCHED = (15.0, 30.0)  # seconds into a piece, where its end is sought
RATE = 8000
HOP = RATE // 100
PAUSE_FRAMES = 30


@dataclass(frozen=True, slots=True)
class Piece:
    utterance: Utterance
    span: tuple[float, float] | None

    @property
    def offset(self) -> float:
        return self.span[0] if self.span else 0.0


def _quietest(sound: audio.Recording, start: float, end: float) -> float:
    samples = audio.read_samples(sound, (start, end), RATE)
    energy = samples[: len(samples) // HOP * HOP].reshape(-1, HOP).var(axis=1)
    smoothed = np.convolve(energy, np.ones(PAUSE_FRAMES), "valid")
    return start + (int(smoothed.argmin()) + PAUSE_FRAMES // 2) * HOP / RATE


def _cut(utterance: Utterance, start: float, end: float) -> Iterator[Piece]:
    assert utterance.audio
    with audio.opened(utterance.audio) as sound:
        while end - start > SEARCHED[0] + SEARCHED[1]:
            pause = _quietest(sound, start + SEARCHED[0], start + SEARCHED[1])
            yield Piece(utterance, (start, pause))
            start = pause
    yield Piece(utterance, (start, end))


def _pieces(utterance: Utterance, seconds: float, may_cut: bool) -> list[Piece]:
    start, end = utterance.span or (0.0, -1.0)
    last = seconds if end < 0 else min(end, seconds)
    if may_cut and last - start > LONGEST and end <= seconds + audio.OVERSHOOT:
        return list(_cut(utterance, start, last))
    audio.duration(seconds, utterance.span)
    return [Piece(utterance, utterance.span)]


def audio_pieces(utterances: list[Utterance], may_cut: bool, problems: Problems) -> list[Piece]:
    """Opens every recording, so that a bad one is reported before any decoding."""
    probe, pieces = cache(audio.probe), []
    for utterance in (each for each in utterances if each.audio is not None):
        try:
            pieces += _pieces(utterance, probe(utterance.audio).seconds, may_cut)
        except WerflowError as error:
            named = "" if str(error).startswith(f"{utterance.audio}:") else utterance.audio
            place = utterance.place or named
            problems.error(f"{place}: {error}" if place else str(error), str(error)[-25:])
    return pieces
