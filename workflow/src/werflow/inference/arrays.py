"""Samples that a program holds, as files, which is how all audio is read."""

import os
from collections.abc import Iterable, Iterator
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from werflow.common.errors import WerflowError

LOUDEST = 16.0  # floats pass 1 after gain or lossy decoding, but not by so much
MOST_CHANNELS = 64


def _write(path: Path, given: Any, rate: float | None) -> Path:
    if not rate or not 1000 <= rate <= 10**6:
        raise WerflowError(f"give an array's sample rate in Hz, as in rate=16000, not {rate}.")
    samples = np.asarray(given.detach().cpu() if hasattr(given, "detach") else given)
    if samples.ndim == 2 and 0 < len(samples) < samples.shape[1]:
        samples = samples.T
    if samples.ndim not in (1, 2) or not 0 < min(samples.shape[1:] or [1]) <= MOST_CHANNELS:
        raise WerflowError(
            f"an array of shape {samples.shape} is not samples, or channels of them."
        )
    if samples.dtype.kind == "f" and np.abs(samples).max(initial=0) <= LOUDEST:
        soundfile.write(path, samples.astype(np.float32), round(rate), "FLOAT", format="RF64")
    elif samples.dtype in (np.int16, np.int32):
        soundfile.write(path, samples, round(rate), "PCM_32", format="RF64")
    else:
        raise WerflowError(
            f"array {path.stem} ({samples.dtype}): give finite floats from -1 to 1, or 16- or "
            "32-bit integers."
        )
    return path


def _each(given: Iterable[Any], rate: float | None) -> Iterator[tuple[Any, float | None]]:
    for item in given:
        if not isinstance(item, list | tuple) or (item and isinstance(item[0], Real)):
            yield item, rate
        elif len(item) == 2 and isinstance(item[1], Real):  # as soundfile.read returns it
            yield item[0], float(item[1])
        else:
            yield from _each(item, rate)


def as_paths(given: Iterable[Any], rate: float | None, folder: Path) -> list[Path]:
    """Lists are opened. An array is written to `folder`, under its place among the inputs."""
    return [
        Path(item)
        if isinstance(item, str | os.PathLike)
        else _write(folder / f"{n}.wav", item, own)
        for n, (item, own) in enumerate(_each(given, rate))
    ]
