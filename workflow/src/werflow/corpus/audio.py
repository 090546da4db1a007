"""Audio files, archives and `wav.scp` commands, as samples on a 16-bit scale."""

import hashlib
import math
import os
import re
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache
from typing import IO, Literal, NamedTuple

import av
import numpy as np

from werflow.common.errors import WerflowError
from werflow_runtime import steadiness
from werflow_runtime.audio import MAX_SECONDS, ArraySound, duration, finite
from werflow_runtime.containers import Recording, mixed
from werflow_runtime.segments import Segment

Flaw = Literal["", "short", "surplus", "cancels"]

_SOUND_ENDINGS = (
    *(".wav", ".flac", ".ogg", ".opus", ".mp3", ".sph", ".aif", ".aiff", ".au", ".caf", ".m4a"),
    *(".aac", ".wma", ".amr", ".aifc", ".oga", ".mka", ".m4b"),
)
_VIDEO_ENDINGS = (".mp4", ".webm", ".mkv", ".mov", ".m4v", ".avi", ".mpg", ".wmv", ".3gp")
AUDIO_ENDINGS = (*_SOUND_ENDINGS, *_VIDEO_ENDINGS)
"""The usual ones. Of one recording in two formats, the earlier here counts."""
LATE = 0.2  # seconds after the picture, from which a track's start is not an encoder's delay
MAX_PRINTED = 2**32  # bytes that a command may write, which is all that a WAV file holds
LOST_BUFFER = 0.15  # seconds by which a file may be shorter than its header says
_ROUNDING = 0.01  # seconds
_TAGS = 2**14  # bytes that may follow a WAV file's samples
_ADDRESS = re.compile(r"(?:channel=([0-9]+):)?(.*?)(?::([0-9]{1,18}))?", re.S)


class Address(NamedTuple):
    """The parts of an utterance's `audio`."""

    source: str
    """A path, or a shell command if it ends in `|`."""
    offset: int | None = None
    """Where the recording starts in an archive, as in Kaldi's `wav.ark:1234`."""
    channel: int | None = None
    """Counted from 0. Default: the mean of all."""

    @classmethod
    def parse(cls, audio: str) -> "Address":
        """The parts of an `audio` value.

        >>> Address.parse(on_channel("wav.ark:6", 1))
        Address(source='wav.ark', offset=6, channel=1)
        """
        if ":" not in audio:  # nearly every line, and much quicker
            return cls(audio)
        match = _ADDRESS.fullmatch(audio)
        assert match
        channel, source, offset = match.groups()
        if offset and (is_command(source) or os.path.isfile(f"{source}:{offset}")):
            source, offset = f"{source}:{offset}", None
        return cls(source, int(offset) if offset else None, int(channel) if channel else None)


def on_channel(audio: str, channel: int | None) -> str:
    """One channel of `audio`, unless it names one already."""
    chosen = channel is None or Address.parse(audio).channel is not None
    return audio if chosen else f"channel={channel}:{audio}"


def from_folder(audio: str, base: str) -> str:
    """`audio`, whose relative paths start at `base`, as seen from the working folder.

    >>> from_folder("channel=1:a.wav", "/data"), from_folder("cat a.wav |", "my data")
    ('channel=1:/data/a.wav', "cd 'my data' && cat a.wav |")
    """
    channel = Address.parse(audio).channel
    source = audio.removeprefix(f"channel={channel}:")
    if is_command(source):
        return on_channel(f"cd {shlex.quote(base)} && {source}", channel)
    return on_channel(os.path.join(base, source), channel)


def is_command(audio: str) -> bool:
    return audio.endswith("|")


def _run(command: str, output: IO[bytes], pipefail: bool = True) -> None:
    """Run a `wav.scp` command. Any program's failure counts, unless the next stopped reading."""
    capped = f"ulimit -Sf {MAX_PRINTED // 1024} 2>/dev/null; {command.removesuffix('|')}"
    done = subprocess.run(
        ["bash", "-o" if pipefail else "+o", "pipefail", "-c", capped],
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=subprocess.PIPE,
        check=False,
    )
    if os.fstat(output.fileno()).st_size >= MAX_PRINTED:
        raise WerflowError(
            f"prints over {MAX_PRINTED:,} bytes. Have it cut the recording.", kind="too long"
        )
    if done.returncode in (0, 128 + signal.SIGPIPE):
        return
    stderr = done.stderr.decode(errors="replace").strip()
    if not (pipefail and "Broken pipe" in stderr):
        raise WerflowError(
            f"ended with status {done.returncode}: {stderr[-400:]}",
            kind=f"status {done.returncode}",
        )
    output.seek(0)
    output.truncate()
    _run(command, output, pipefail=False)


@contextmanager
def _bytes(source: str) -> Iterator[IO[bytes]]:
    if is_command(source):
        with tempfile.TemporaryFile() as output:
            _run(source, output)
            yield output
    elif os.path.isfile(source):
        with open(source, "rb", buffering=0) as file:
            yield file
    else:
        raise WerflowError(
            "no such file. Relative paths start at the working folder.", kind="absent"
        )


def _extent(file: IO[bytes], offset: int | None) -> tuple[int, int]:
    size = os.fstat(file.fileno()).st_size
    if not size:
        raise WerflowError("not readable as audio (it is empty). Make it again.", kind="empty")
    if offset is None:
        return 0, size
    # An archive has no index. An entry's own size tells where the next one starts.
    head = os.pread(file.fileno(), 8, offset)
    if not head.startswith(b"RIFF"):
        raise WerflowError(
            f"no WAV starts at byte {offset}. Was wav.scp made with this archive?", kind="offset"
        )
    return offset, min(offset + 8 + int.from_bytes(head[4:], "little"), size)


@contextmanager
def opened(audio: str) -> Iterator[Recording]:
    """Open a file, or run a command and open what it prints. Errors in the block name it."""
    source, offset, channel = Address.parse(audio)
    name = f"`{source}`" if is_command(source) else source
    try:
        with (
            _bytes(source) as file,
            closing(Recording(file, *_extent(file, offset), channel)) as sound,
        ):
            yield sound
    except av.FFmpegError as error:
        raise WerflowError(
            f"{name}: not readable as audio ({error.strerror}). Copy it again, or decode it "
            "with a command in wav.scp.",
            kind="format",
        ) from None
    except OSError as error:
        raise WerflowError(f"{name}: cannot be read ({error.strerror}).", kind="access") from None
    except WerflowError as error:
        raise WerflowError(f"{name}: {error}", kind=error.kind) from None


class Probe(NamedTuple):
    """What decoding a whole recording showed."""

    rate: int
    seconds: float
    digest: str
    """A digest of the samples, whatever format holds them."""
    flaw: Flaw
    """What deserves a warning: a little is missing; a WAV header covers only part of the file;
    the channels cancel in their mean, so that the rest is of the first one alone."""
    steady: bool
    """Whether it is one steady sound, in which no words are recognised."""


def _length_flaw(sound: Recording, seconds: float) -> Flaw:
    missing = sound.missing(seconds)
    if missing is None:
        return "short" if sound.ragged and sound.format != "mp3" else ""
    if missing > LOST_BUFFER:
        raise WerflowError(
            f"ends at {seconds:.2f} s, so the audio is cut short. Copy it again.", kind="cut short"
        )
    if missing > _ROUNDING:
        return "short"
    return "surplus" if sound.format == "wav" and sound.unread > _TAGS else ""


def probe(audio: str, whole_utterance: bool = False) -> Probe:
    """Decode all of a recording, so that nothing in it can fail later."""
    with opened(audio) as sound:
        digest, count, kept, whole = hashlib.sha256(b"%d" % sound.rate), 0, 0.0, 0.0
        start = [np.empty(0, np.float32)]
        for rows in sound.blocks():
            samples = finite(mixed(rows))
            start += [samples] if count < steadiness.LONGEST * sound.rate else []
            digest.update(np.ascontiguousarray(samples).data)
            count += len(samples)
            if whole_utterance and count > MAX_SECONDS * sound.rate:
                duration(count / sound.rate, None)
            if len(rows) > 1:  # unrelated channels keep `whole`; only opposed ones keep less
                kept += float(np.square(samples).sum())
                whole += float(np.square(rows).sum()) / len(rows) ** 2
        seconds = count / sound.rate
        # A program that writes to a pipe cannot go back to correct its header.
        flaw = "" if is_command(audio) else _length_flaw(sound, seconds)
    if kept < whole / 10:
        return probe(on_channel(audio, 0), whole_utterance)._replace(flaw="cancels")
    steady = steadiness.is_steady(ArraySound(np.concatenate(start), sound.rate), seconds)
    return Probe(sound.rate, seconds, digest.hexdigest()[:32], flaw, steady)


def audible(audio: str, flaw: Flaw) -> str:
    """`audio`, or its first channel if its probe found that the channels cancel."""
    return on_channel(audio, 0) if flaw == "cancels" else audio


def skip_late_starts(segments: Iterable[Segment]) -> None:
    """Start each whole video where its sound does. Dead silence would spoil its speaker's mean."""
    for segment in segments:
        audio = segment.audio or ""
        if segment.span or audio.lower().endswith(_SOUND_ENDINGS) or is_command(audio):
            continue
        if Address.parse(audio).offset is None:
            with suppress(WerflowError), opened(audio) as sound:  # its probe says what is wrong
                segment.span = (round(sound.delay(), 3), -1) if sound.delay() > LATE else None


def measure_recordings(segments: Iterable[Segment]) -> Iterator[tuple[Segment, WerflowError]]:
    """Set each segment's `recording_seconds` and `varies`, and yield those with unusable audio.

    All of each recording is decoded, once, so that nothing in it can fail later.
    """
    probed = cache(probe)
    for segment in (segment for segment in segments if segment.audio):
        try:
            if not segment.recording_seconds:
                found = probed(audio := str(segment.audio))
                segment.recording_seconds, segment.audio = found.seconds, audible(audio, found.flaw)
                segment.varies = not found.steady
            duration(segment.recording_seconds, segment.span, longest=math.inf)
        except WerflowError as error:
            yield segment, error
