"""Decoding with FFmpeg's libraries: any container and codec, known by content and not by name."""

import os
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from functools import cached_property
from itertools import chain, pairwise
from typing import IO, Any, NamedTuple

import av
import numpy as np
from av.stream import Disposition
from numpy.typing import NDArray

from werflow_runtime.errors import WerflowError

Samples = NDArray[np.float32]

_OPTIONS = {
    "protocol_whitelist": "none",  # a playlist must not send FFmpeg to other files or hosts
    "max_probe_packets": "1",  # or it searches every WAV file for a hidden S/PDIF stream
}
_WAV_OPTIONS = {"max_size": "8192"}  # bytes in a packet, and so in that search
# PyAV 18, the last for Python 3.11, fails on a tag that is not UTF-8 unless told not to.
_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__.startswith("18.") else {}
_SEEKABLE = ("pcm_", "flac", "mp3", "aac", "vorbis", "opus")  # others are decoded from the start
# The formats whose packets carry times of their own. In others, a time is a count of samples.
_STAMPED = ("mov", "matroska", "ogg", "mpeg", "flv", "asf", "avi", "mxf", "nut", "rm")
_BROADCAST = ("mpeg", "mpegts")  # whose clock may start again anywhere, so it is no address
# Seconds by which a frame may miss its time and still follow the last one. The first is less than
# a frame, for where times are used to seek. The second is FFmpeg's, and allows for a wall clock.
_EXACT, _LOOSE = 0.015, 0.1
_OVERLAP, _GAP = 0.5, 3600  # seconds, at most, that are dropped or filled; more is a new clock
_PREROLL = 2  # seconds before a span, from which a lossy decoder reaches the right state
_OPUS_DELAY = 0.15  # seconds, at most, that count in its length but are not played
_OGG_PAGE = 2**16  # bytes, at most
_ENDLESS = 2**40  # bytes
_STREAMED = 0x7FFF0000  # writers to a pipe put a size at least this large in a WAV header


class _Block(NamedTuple):
    """A decoded frame, or silence that fills a gap."""

    rows: Samples
    time: float | None = None
    """Its time stamp in seconds, if it starts exactly there."""


def _channels(frame: av.AudioFrame) -> Samples:
    """A row for each channel, within -1 and 1."""
    data = frame.to_ndarray()
    rows = data if frame.format.is_planar else data.reshape(frame.samples, -1).T
    if rows.dtype.kind == "f":
        return rows.astype(np.float32)
    scaled = rows.astype(np.float32) / np.float32(2 ** (frame.format.bits - 1))
    return scaled - 1 if rows.dtype.kind == "u" else scaled


class _Window:
    """Some bytes of a file, as a file of their own that claims to have `size` of them."""

    def __init__(self, file: IO[bytes], start: int, end: int, size: int) -> None:
        self._file, self._start, self._size, self._at = file, start, size, 0
        self._readable = min(size, end - start)

    def read(self, count: int) -> bytes:
        if (count := min(count, self._readable - self._at)) <= 0:
            return b""
        self._file.seek(self._start + self._at)  # other windows share the file
        data = self._file.read(count)
        self._at += len(data)
        return data

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._at = max(offset + (0, self._at, self._size)[whence], 0)
        return self._at

    def tell(self) -> int:
        return self._at


def _default_track(container: av.container.InputContainer) -> av.AudioStream:
    """The audio stream that a player would choose: the first marked as default, or the first."""
    tracks = [s for s in container.streams.audio if s.codec_context and s.codec_context.sample_rate]
    if not tracks:
        raise WerflowError("there is no audio in it that FFmpeg can decode.", kind="format")
    return max(tracks, key=lambda track: Disposition.default in track.disposition)


class Recording:
    """The default audio track in the bytes from `start` to `end` of a file.

    Samples are counted as a player's clock runs: where the track starts after the picture, or has
    a gap, there is silence.
    """

    def __init__(self, file: IO[bytes], start: int, end: int, channel: int | None) -> None:
        self._file, self._start, self._end, self._channel = file, start, end, channel
        self.ragged = False
        """Whether the last packet read was incomplete."""
        self.unread = 0
        """Bytes after the last packet read."""
        self._origin: float | None = None  # the time stamp of the first sample
        self._begin()
        self.rate: int = self._stream.codec_context.sample_rate
        self.channels: int = self._stream.codec_context.channels

    def _open(self, end: int) -> av.container.InputContainer:
        window = _Window(self._file, self._start, self._end, end - self._start)
        options = _OPTIONS | _WAV_OPTIONS if window.read(12).endswith(b"WAVE") else _OPTIONS
        window.seek(0)
        return av.open(window, "r", container_options=options, **_TAGS)

    def _begin(self) -> None:
        self._container = self._open(self._end)
        self._stream, self.format = _default_track(self._container), self._container.format.name
        self._track = self._container.streams.audio.index(self._stream)
        if self._stream.codec_context.name == "flac":
            self._stream.codec_context.options = {"err_detect": "crccheck+explode"}
        start, alone = self._container.start_time, len(self._container.streams) == 1
        self._zero = None if alone or start is None else start / av.time_base
        self._blocks = self._placed(self._zero)
        self._held, self._position = np.empty(0, np.float32), 0
        self._reached = 0.0

    def close(self) -> None:
        self._container.close()

    def _rewind(self) -> None:
        self.close()
        self._begin()

    def _decode(self) -> Iterator[av.AudioFrame]:
        failed, due = False, None
        for packet in self._container.demux(self._stream):
            try:
                frames = packet.decode()
            except av.InvalidDataError:
                failed = self.ragged = True
                continue
            if packet.size:
                if self.format == "flac" and packet.pts is not None:  # it skips damaged frames
                    failed |= due not in (None, packet.pts)
                    due = packet.pts + (packet.duration or 0)
                # Joined MP3 files have tags between their frames.
                if failed and self.format != "mp3":
                    raise WerflowError(
                        "the audio is damaged in the middle. Copy it again.", kind="damaged"
                    )
                self.ragged = packet.is_corrupt
                self.unread = self._end - self._start - (packet.pos or 0) - packet.size
            for frame in frames:
                assert isinstance(frame, av.AudioFrame)
                if frame.rate != self.rate:
                    raise WerflowError(
                        "its sample rate changes on the way. Convert it to one.", kind="sample rate"
                    )
                self._reached = (frame.time or 0) + frame.samples / self.rate
                yield frame

    def _is_chained(self) -> bool:
        """Whether this is several Ogg streams in a row, by its first and last page's serial."""
        if self.format != "ogg":
            return False
        window = _Window(self._file, self._start, self._end, self._end - self._start)
        first = window.read(_OGG_PAGE)
        window.seek(-_OGG_PAGE, os.SEEK_END)
        last = window.read(_OGG_PAGE)
        return first[14:18] != last[last.rfind(b"OggS") :][14:18]

    @cached_property
    def _seekable(self) -> bool:
        """Whether a time stamp tells exactly which sample a frame starts at."""
        time_base, codec = self._stream.time_base, self._stream.codec_context.name
        exact = bool(time_base and time_base * self.rate <= 1)
        one_clock = self.format not in _BROADCAST and not self._is_chained()
        return exact and one_clock and codec.startswith(_SEEKABLE)

    def _placed(self, due: float | None) -> Iterator[_Block]:
        """The frames at their times, from the time `due`, or else from the first one's."""
        stamped = self.format.startswith(_STAMPED)
        exact = self._seekable and self._stream.codec_context.name != "vorbis"
        tolerance = _EXACT if exact else _LOOSE
        slack = _EXACT  # the first frame has no jitter to allow for
        for frame in self._decode():
            rows, time = _channels(frame), frame.time
            if stamped and time is not None:
                if due is None or not -_OVERLAP <= time - due <= _GAP:
                    due = time
                late = round((time - due) * self.rate) if abs(time - due) > slack else 0
                for done in range(0, late, self.rate):
                    yield _Block(np.zeros((len(rows), min(late - done, self.rate)), np.float32))
                if late < 0:
                    rows, time = rows[:, -late:], None
                due += max(late, 0) / self.rate
            if due is not None:
                due += rows.shape[1] / self.rate
            slack = tolerance
            yield _Block(rows, time)

    def blocks(self) -> Iterator[Samples]:
        """What is left, with a row for each channel, or for the chosen one."""
        for rows, _ in self._blocks:
            if self._channel is None:
                yield rows
            elif self._channel < len(rows):
                yield rows[self._channel : self._channel + 1]
            else:
                raise WerflowError(
                    f"there is no channel {self._channel}: it has {len(rows)}, counted from 0.",
                    kind="channel",
                )

    def _timed_block(self) -> tuple[_Block, float, int]:
        """The next block with an exact time (Vorbis has others), that time, and samples skipped."""
        skipped = 0
        for before, block in pairwise(self._blocks):
            skipped += (length := before.rows.shape[1])
            if block.time and round((block.time - (before.time or 0)) * self.rate) == length:
                return block, block.time, skipped
        raise EOFError

    def _seek(self, sample: int, time_base: Fraction) -> bool:
        """Go to a known place, and say whether that is before `sample`."""
        if self._origin is None:
            self._rewind()
            _, time, skipped = self._timed_block()
            self._origin = time - skipped / self.rate
        target = self._origin + sample / self.rate - _PREROLL
        self._container.seek(int(target / time_base), stream=self._stream)
        self._blocks = self._placed(None)
        block, time, _ = self._timed_block()
        self._blocks, self._held = chain([block], self._blocks), self._held[:0]
        self._position = round((time - self._origin) * self.rate)
        return self._position <= sample

    def _approach(self, sample: int) -> None:
        near, time_base = 2 * _PREROLL * self.rate, self._stream.time_base
        if self._position <= sample <= self._position + len(self._held) + near:
            return
        if self._seekable and sample > near and time_base:
            with suppress(av.FFmpegError, EOFError):
                if self._seek(sample, time_base):
                    return
            self._rewind()
        elif sample < self._position:
            self._rewind()

    def read(self, first: int, count: int) -> Samples:
        """Up to `count` samples from sample `first`, with the channels averaged."""
        self._approach(first)
        parts, last = [], first + count
        for block in chain([self._held], map(mixed, self.blocks())):
            parts.append(block[max(first - self._position, 0) : last - self._position].copy())
            self._held = block[last - self._position :]
            self._position += len(block) - len(self._held)
            if self._position >= last:
                break
        return np.concatenate(parts)

    def _seconds_if(self, end: int) -> float | None:
        """The length that FFmpeg finds if it is told that the file ends at `end`."""
        with self._open(end) as container:
            stream = container.streams.audio[self._track]
            if stream.duration and stream.time_base:
                return float(stream.duration * stream.time_base)
            alone = len(container.streams) == 1
            return container.duration / av.time_base if alone and container.duration else None

    def delay(self) -> float:
        """The seconds by which the sound starts after the picture."""
        start, time_base = self._stream.start_time, self._stream.time_base
        if self._zero is None or start is None or not time_base:
            return 0
        return seconds if 0 < (seconds := float(start * time_base) - self._zero) <= _GAP else 0

    def stated_seconds(self) -> float | None:
        """The length by the file's header or size, which takes no decoding."""
        return self._seconds_if(self._end)

    def _needs_last_byte(self, seconds: float | None) -> bool:
        """Whether that length was worked out from the end of the file, not read from a header."""
        try:
            return self._seconds_if(self._end - 1) != seconds
        except av.FFmpegError:
            return True

    def missing(self, decoded: float) -> float | None:
        """Seconds that the file should have beyond the `decoded`, or None if it does not say.

        FFmpeg gives one length, whether a header states it or the file's size suggests it, so
        it is asked again about a file of another size.
        """
        if self.format == "wav":  # its header is believed only if the file is long enough
            stated = self._seconds_if(_ENDLESS) or 0
            streamed = stated * (self._stream.codec_context.bit_rate or 0) / 8 >= _STREAMED
            return 0 if streamed else stated - decoded
        seconds = self.stated_seconds()
        if self.format == "ogg":  # its length is in the last whole page
            whole = self._needs_last_byte(seconds) and (seconds or 0) - decoded < _OPUS_DELAY
            return 0 if whole else np.inf
        if self.format not in ("flac", "mp3"):
            decoded = max(decoded, self._reached)  # an encoder's delay counts in the length
        if seconds is None or (seconds != decoded and self._needs_last_byte(seconds)):
            return None
        return seconds - decoded


def mixed(rows: Samples) -> Samples:
    """The mean of a block's channels."""
    return rows[0] if len(rows) == 1 else rows.mean(axis=0)
