"""Recognising audio as it arrives."""

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from werflow_runtime.audio import MOST_CHANNELS, ArraySound, Samples
from werflow_runtime.endpointer import Endpointer
from werflow_runtime.errors import WerflowError
from werflow_runtime.partial import PartialDecoder
from werflow_runtime.recogniser import Recogniser
from werflow_runtime.segments import Segment, Word
from werflow_runtime.settings import Segmentation
from werflow_runtime.transcript import Transcript

UPDATE_SECONDS = 0.3  # of audio between one provisional text and the next
BLOCK_SECONDS = 10  # of a long piece that are taken at once


class _RecentSound:
    """The latest samples of a stream, which are read by their positions from its start."""

    def __init__(self, rate: int) -> None:
        self.rate, self._first, self._bytes = rate, 0, bytearray()

    @property
    def end(self) -> int:
        return self._first + len(self._bytes) // 4

    def append(self, samples: Samples) -> None:
        self._bytes += samples.tobytes()

    def forget_before(self, position: int) -> None:
        del self._bytes[: 4 * (position - self._first)]
        self._first = position

    def read(self, first: int, count: int) -> Samples:
        start = 4 * (first - self._first)
        return np.frombuffer(self._bytes[start : start + 4 * count], np.float32)


class Stream:
    """The state of one source of audio. One thread at a time may use it."""

    def __init__(
        self,
        recogniser: Recogniser,
        rate: int,
        settings: Segmentation,
        new_decoder: Callable[[], PartialDecoder] | None,
    ) -> None:
        self._recogniser, self._new_decoder = recogniser, new_decoder
        self._whole = Segment("stream", "stream", audio="the stream")
        self._sound = _RecentSound(rate)
        self._endpointer: Endpointer | None = Endpointer(self._whole, rate, settings)
        self._decoder: PartialDecoder | None = None
        self._decoded_to, self._odd_byte, self._final_text = 0, b"", ""
        self.words: list[Word] = []
        """The final words so far, with times in seconds from the stream's start."""
        self.partial = ""
        """The provisional text of the utterance that is under way."""

    def _open_endpointer(self) -> Endpointer:
        if not self._endpointer:
            raise WerflowError("this stream is finished. Start another with model.stream().")
        return self._endpointer

    def _mono(self, piece: Any) -> Samples:
        if isinstance(piece, bytes | bytearray | memoryview):
            data = self._odd_byte + bytes(piece)
            piece = np.frombuffer(data, "<i2", len(data) // 2)
            self._odd_byte = data[piece.nbytes :]
        shape = np.shape(piece)
        if len(shape) != 1 and not (len(shape) == 2 and 0 < shape[1] <= MOST_CHANNELS):
            raise WerflowError(f"an array of shape {shape} is not samples, or rows of channels.")
        samples = ArraySound.of(np.ravel(piece), self._sound.rate).samples
        return samples.reshape(shape).mean(axis=1) if len(shape) == 2 else samples

    def _recognise(self, utterances: Iterable[Segment]) -> None:
        for utterance in utterances:
            (words,) = self._recogniser.words([utterance], lambda _: nullcontext(self._sound), True)
            self.words += words
            self._final_text += "".join(f"{word.text} " for word in words)
            self._decoder, self.partial = None, ""

    def _update_partial(self, start: int) -> None:
        """Search the new samples of the utterance that starts at a position."""
        if self._new_decoder and not self._decoder:
            self._decoder, self._decoded_to = self._new_decoder(), start
        count = self._sound.end - self._decoded_to
        if self._decoder and count >= UPDATE_SECONDS * self._sound.rate:
            self.partial = self._decoder.accept(self._sound.read(self._decoded_to, count))
            self._decoded_to += count

    def accept(self, samples: Any) -> str:
        """Take any number of samples, and return the text so far: the final, then the provisional.

        They are an array of floats or integers, with a row for each instant if there are several
        channels, or the bytes of 16-bit little-endian mono.
        """
        endpointer, rate = self._open_endpointer(), self._sound.rate
        mono = self._mono(samples)
        for block in np.split(mono, range(BLOCK_SECONDS * rate, len(mono), BLOCK_SECONDS * rate)):
            self._sound.append(block)
            self._recognise(endpointer.accept(block))
            self._sound.forget_before(round(endpointer.start * rate))
        if endpointer.has_speech:
            self._update_partial(round(endpointer.start * rate))
        return (self._final_text + self.partial).rstrip()

    def finish(self) -> Transcript:
        """Recognise what is left, and return the whole transcript with its words' times."""
        endpointer, self._endpointer = self._open_endpointer(), None
        self._recognise(endpointer.finish())
        whole = replace(self._whole, recording_seconds=self._sound.end / self._sound.rate)
        return Transcript.of(whole, self.words, times=True)
