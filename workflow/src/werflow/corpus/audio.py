"""Audio files and `wav.scp` commands, as samples on a 16-bit scale."""

import io
import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from werflow.errors import WerflowError

Samples = NDArray[np.float32]
Span = Sequence[float] | None

MIN_SECONDS = 0.03  # one 25 ms window, with room for resampling
MAX_SECONDS = 3600.0
OVERSHOOT = 0.5  # seconds by which a segment may pass its recording's end, as in Kaldi
_STREAMED = 0x7FFF0000  # writers to a pipe put a size at least this large in the header


def is_command(audio: str) -> bool:
    return audio.endswith("|")


def _run(command: str) -> io.BytesIO:
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", command.removesuffix("|")],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip()[-400:]
        raise WerflowError(f"`{command}` ended with status {done.returncode}: {said}")
    return io.BytesIO(done.stdout)


@contextmanager
def opened(audio: str) -> Iterator[soundfile.SoundFile]:
    """Open a file, or run a command and open what it prints."""
    if not is_command(audio) and not os.path.isfile(audio):
        raise WerflowError(f"{audio}: no such file. Relative paths start at the working folder.")
    try:
        with _run(audio) if is_command(audio) else open(audio, "rb") as stream:
            source = stream if is_command(audio) else stream.fileno()
            with soundfile.SoundFile(source, closefd=False) as sound:
                yield sound
    except soundfile.LibsndfileError as error:
        raise WerflowError(
            f"{audio}: not readable as audio ({error.error_string.rstrip('.')}). Copy it again, "
            "or decode it with a command in wav.scp."
        ) from None
    except OSError as error:
        raise WerflowError(f"{audio}: cannot be read ({error.strerror}).") from None


def probe(audio: str) -> tuple[int, float]:
    """The sample rate and the seconds, having made sure that the end is there."""
    with opened(audio) as sound:
        claimed = re.search(r"^data : (\d+) \(should be (\d+)\)", sound.extra_info, re.M)
        short = bool(claimed and int(claimed[2]) + 1 < int(claimed[1]) < _STREAMED)
        if sound.format == "FLAC" and sound.frames:
            sound.seek(sound.frames - 1)
            short = not len(sound.read(1))
        if short and not is_command(audio):
            raise WerflowError(f"{audio}: the audio is cut short. Copy it again.")
        return sound.samplerate, sound.frames / sound.samplerate


def duration(recording_seconds: float, span: Span) -> float:
    """An utterance's seconds, which must be within the limits."""
    seconds = recording_seconds
    if span:
        if span[1] > recording_seconds + OVERSHOOT:
            raise WerflowError(
                f"the segment ends at {span[1]:g} s, but its recording has {seconds:.2f} s."
            )
        seconds = (seconds if span[1] < 0 else min(span[1], seconds)) - span[0]
    if seconds < MIN_SECONDS:
        raise WerflowError(f"the audio is empty ({max(seconds, 0):.3f} s). Remove the utterance.")
    if seconds > MAX_SECONDS:
        raise WerflowError(f"{seconds:.0f} s is over {MAX_SECONDS:.0f}. Cut it with `segments`.")
    return seconds


def read_samples(sound: soundfile.SoundFile, span: Span, rate: int) -> Samples:
    """An utterance's channels, averaged and resampled."""
    seconds = duration(sound.frames / sound.samplerate, span)
    sound.seek(round(span[0] * sound.samplerate) if span else 0)
    samples = sound.read(round(seconds * sound.samplerate), "float32", always_2d=True).mean(axis=1)
    duration(len(samples) / sound.samplerate, None)
    if not np.isfinite(samples).all():
        raise WerflowError("the audio holds NaN or infinite samples. Remove the utterance.")
    if sound.samplerate != rate:
        samples = soxr.resample(samples, sound.samplerate, rate)
    return np.asarray(samples * 32768, np.float32)
