"""Which channel each tier's speaker is on, as in a call or with lapel microphones."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

import numpy as np

from werflow.common.errors import WerflowError
from werflow.corpus.audio import Address, on_channel, opened
from werflow_runtime.segments import Segment, Span

LOUDER = 4  # times the energy of any other channel, which is 6 dB
STRETCHES, SHORTEST, LONGEST = 8, 0.2, 2.0  # what is heard of each speaker, and seconds of each


def _solos(turns: Sequence[Segment], tier: int) -> Iterator[Span]:
    """The stretches in which only this tier's speaker talks."""
    others = sorted(turn.span for turn in turns if turn.span and turn.tier != tier)
    for start, end in sorted(turn.span for turn in turns if turn.span and turn.tier == tier):
        overlapping = [(a, b) for a, b in others if a < end and b > start]
        for other_start, other_end in [*overlapping, (end, end)]:
            if other_start - start >= SHORTEST:
                yield start, min(other_start, start + LONGEST)
            start = max(start, other_end)


def _energy(audio: str, spans: Sequence[Span]) -> float:
    with opened(audio) as sound:
        parts = (sound.read(round(a * sound.rate), round((b - a) * sound.rate)) for a, b in spans)
        return sum(float(np.square(samples).sum()) for samples in parts)


def _loudest(audio: str, channels: int, spans: Sequence[Span]) -> int | None:
    """The channel that is clearly the loudest in these spans, if one is."""
    energies = [_energy(on_channel(audio, channel), spans) for channel in range(channels)]
    *_, second, first = sorted(energies)
    return energies.index(first) if first > LOUDER * second else None


def assign_channels(turns: Sequence[Segment]) -> None:
    """Put each tier's turns on its own channel, if the speakers are heard on different ones.

    The order of the tiers says nothing about it, and most stereo files have everybody on both.
    """
    tiers, audio = {turn.tier for turn in turns}, str(turns[0].audio) if turns else ""
    if len(tiers) < 2 or Address.parse(audio).channel is not None:
        return
    with suppress(WerflowError):  # the survey of the audio will say what is wrong with it
        with opened(audio) as sound:
            count = sound.channels
        if count < 2:
            return
        solos = {tier: list(islice(_solos(turns, tier), STRETCHES)) for tier in tiers}
        channels = {tier: _loudest(audio, count, spans) for tier, spans in solos.items()}
        if len(set(channels.values()) - {None}) > 1:
            for turn in turns:
                turn.audio = on_channel(audio, channels[turn.tier])
