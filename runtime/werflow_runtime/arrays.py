"""The audio of a call from Python: paths, arrays of samples, and lists of either."""

import os
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any, Self

from werflow_runtime.audio import ArraySound, Opener, Sound
from werflow_runtime.segments import Segment


def _flattened(given: Iterable[Any], rate: float | None) -> Iterator[tuple[Any, float | None]]:
    """Each path or array, with the rate that goes with it."""
    for item in given:
        if not isinstance(item, list | tuple) or (item and isinstance(item[0], Real)):
            yield item, rate
        elif len(item) == 2 and isinstance(item[1], Real):  # as soundfile.read returns it
            yield item[0], float(item[1])
        else:
            yield from _flattened(item, rate)


@dataclass(frozen=True)
class CallAudio:
    """The audio of one Python call: paths, and arrays of samples."""

    inputs: list[Path | Segment]
    """An array is a segment, whose id is its place among the inputs."""
    arrays: dict[str, ArraySound]
    """By the `audio` of their segments."""
    open_file: Opener

    @classmethod
    def of(cls, given: Iterable[Any], rate: float | None, open_file: Opener) -> Self:
        audio = cls([], {}, open_file)
        for number, (item, own_rate) in enumerate(_flattened(given, rate)):
            if isinstance(item, str | os.PathLike):
                audio.inputs.append(Path(item))
                continue
            key, name = str(number), f"<array {number}>"
            sound = audio.arrays[name] = ArraySound.of(item, own_rate)
            seconds = max(len(sound.samples), 1) / sound.rate
            audio.inputs.append(Segment(key, key, audio=name, recording_seconds=seconds))
        return audio

    def open(self, audio: str) -> AbstractContextManager[Sound]:
        return nullcontext(self.arrays[audio]) if audio in self.arrays else self.open_file(audio)
