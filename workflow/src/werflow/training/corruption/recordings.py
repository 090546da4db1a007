"""The user's own noises and room impulse responses, as mel energies."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import soxr

from werflow.common import tensors
from werflow.common.errors import WerflowError
from werflow.common.screen import screen
from werflow.corpus.audio import opened
from werflow.training.corruption.mel import Energies, MelSpace
from werflow_runtime.audio import Samples, finite
from werflow_runtime.extractors import WINDOW
from werflow_runtime.settings import Features

NOISE_SECONDS = 7200  # of all files together, each of which gives its start
ROOM_SECONDS = 2


@dataclass(frozen=True)
class Recordings:
    """The user's noises and room responses."""

    noises: Sequence[Energies] = ()
    rooms: Sequence[Energies] = ()
    """Each response's gains on energy, by its delay in frames from the direct sound."""

    @classmethod
    def load(cls, path: str | Path | None) -> Self:
        arrays = tensors.load(path)[0] if path else {}
        return cls(*([*tensors.under(kind, arrays).values()] for kind in ("noise", "room")))


def _noise(space: MelSpace, samples: Samples) -> Energies:
    return space.energies(np.resize(samples, max(len(samples), space.rate)))


def _room(space: MelSpace, samples: Samples) -> Energies:
    """An impulse response as gains by delay. The direct sound is centred in the first frame."""
    half, peak = round(WINDOW * space.rate / 2), int(abs(samples).argmax())
    response = space.energies(np.pad(samples, (half, 2 * half))[peak:]) / space.white
    return np.asarray(response / response.sum(axis=0).mean())


def _waveforms(files: Sequence[Path], seconds: float, rate: int) -> Iterator[Samples]:
    """The start of each file that is not silent, with a peak of 1."""
    for file in files:
        with opened(str(file)) as sound:
            samples = finite(sound.read(0, round(seconds * sound.rate)))
            if sound.rate != rate:  # with room for the filter's ringing, which a spike is made of
                samples = soxr.resample(np.pad(samples, sound.rate // 100), sound.rate, rate)
        if peak := abs(samples).max(initial=0):
            yield samples / peak
        else:
            screen.say(f"Warning: {file} is silent, and is left out of train.corrupt.")


def write_recordings(
    noises: Sequence[Path], rooms: Sequence[Path], features: Features, out: Path
) -> None:
    """Write what `Recordings.load` reads."""
    space, arrays = MelSpace(features), tensors.Arrays()

    def add(
        kind: str,
        files: Sequence[Path],
        seconds: float,
        convert: Callable[[MelSpace, Samples], Energies],
    ) -> None:
        sounds = [convert(space, samples) for samples in _waveforms(files, seconds, space.rate)]
        if files and not sounds:
            raise WerflowError(f"train.corrupt: every {kind} file is silent, such as {files[0]}.")
        arrays.update({f"{kind}.{number:06}": sound for number, sound in enumerate(sounds)})

    add("noise", noises, max(NOISE_SECONDS / max(len(noises), 1), 1), _noise)
    add("room", rooms, ROOM_SECONDS, _room)
    tensors.save(out, arrays, {})
