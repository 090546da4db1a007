"""Utterances as the decoder takes them: a long one is cut into its stretches of speech."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from werflow.common.errors import Problems, WerflowError
from werflow.corpus import audio
from werflow.corpus.chunks import speaker_groups
from werflow.features.extractors import from_audio
from werflow.inference import voices
from werflow.inference.vad import Span, find_speech
from werflow_runtime.segments import Segment

LONGEST = 60.0  # seconds


@dataclass(frozen=True, slots=True)
class Piece:
    utterance: Segment
    span: Span | None
    voice: int | None = None
    """In a long utterance, which pieces sound alike."""
    margins: tuple[float, float] = (0, 0)
    """The seconds at each end that need no searching."""

    @property
    def offset(self) -> float:
        return self.span[0] if self.span else 0.0


def adaptation_groups(utterances: Sequence[Segment], pieces: Sequence[Piece]) -> list[str]:
    """Whose mean and transform each piece takes: its speaker's, or its voice's."""
    speakers = speaker_groups(utterances)
    return [
        speakers[each.utterance.id] if each.voice is None else f"{each.utterance.id} {each.voice}"
        for each in pieces
    ]


class Extent(NamedTuple):
    """Where an utterance lies, in seconds."""

    start: float
    end: float
    recording_seconds: float

    @property
    def long(self) -> bool:
        return self.end - self.start > LONGEST


def locate(utterance: Segment, seconds: float) -> Extent:
    """In its recording of `seconds`, which it must fit."""
    start, end = utterance.span or (0.0, -1.0)
    extent = Extent(start, seconds if end < 0 else min(end, seconds), seconds)
    if not extent.long or end > seconds + audio.OVERSHOOT:
        audio.duration(seconds, utterance.span)
    return extent


def cut_long(utterance: Segment, extent: Extent | None) -> list[Piece]:
    """A long one in which nobody speaks has no pieces at all."""
    if not (extent and extent.long):
        return [Piece(utterance, utterance.span)]
    assert utterance.audio
    with audio.opened(utterance.audio) as sound:
        found = find_speech(sound, extent.start, extent.end)
    place = utterance.place or utterance.audio
    heard = from_audio(((utterance.audio, each.span, place) for each in found), voices.FEATURES)
    pairs = zip(found, voices.group_voices(heard), strict=True)
    return [Piece(utterance, span, voice, margins) for (span, margins), voice in pairs]


def recording_lengths() -> Callable[[str], float]:
    """Decodes all of a recording, once, so that nothing in it can fail later."""
    return cache(lambda source: audio.probe(source).seconds)


def check_audio(utterances: list[Segment], may_cut: bool, problems: Problems) -> dict[str, Extent]:
    """Without `may_cut`, no extents are given, so that nothing is cut."""
    length, found = recording_lengths(), {}
    for utterance in utterances:
        try:
            if utterance.audio is not None and may_cut:
                found[utterance.id] = locate(utterance, length(utterance.audio))
            elif utterance.audio is not None:
                audio.duration(length(utterance.audio), utterance.span)
        except WerflowError as error:
            named = "" if str(error).startswith(f"{utterance.audio}:") else utterance.audio
            place = utterance.place or named
            problems.error(f"{place}: {error}" if place else str(error), str(error)[-25:])
    return found
