"""Cutting audio into utterances at its pauses, as it arrives.

It follows the segmenter's settings, but looks at nothing that is still to come. Only a pause is
left out, so a clip with none is one utterance from its first sample to its last.
"""

from collections.abc import Iterator
from queue import Empty, SimpleQueue

import numpy as np
import soxr

from werflow_runtime.audio import MIN_SECONDS, Samples, Sound, finite
from werflow_runtime.errors import WerflowError
from werflow_runtime.segments import Segment
from werflow_runtime.settings import Segmentation
from werflow_runtime.vad import HOP, RATE, STEP, Activity, Detector, forced_cuts, unsearched

BLOCK_SECONDS = 10  # of a recording that are read at once

_idle_detectors = SimpleQueue[Detector]()  # loading one costs as much as 15 s of detection


class Resampler:
    """Takes samples in pieces of any size, and gives the same samples whatever the pieces."""

    def __init__(self, source_rate: int, rate: int) -> None:
        self._stream = soxr.ResampleStream(source_rate, rate, 1) if source_rate != rate else None

    def __call__(self, samples: Samples) -> Samples:
        return self._stream.resample_chunk(samples) if self._stream else samples


class Endpointer:
    """Finds the parts of `whole`, a segment whose samples it is given in order."""

    def __init__(self, whole: Segment, rate: int, settings: Segmentation) -> None:
        self._whole, self._rate, self._settings = whole, rate, settings
        try:
            self._detector = _idle_detectors.get_nowait()
        except Empty:
            self._detector = Detector()
        self._resample, self._waiting = Resampler(rate, RATE), np.zeros(0, np.float32)
        self._samples = self._parts = self._first_step = 0
        self._speech, self._power = list[float](), list[float]()
        """For each step of the utterance under way."""
        self._quiet_steps, self._after_pause = 0, False
        self.has_speech = False
        """Whether the utterance under way has had any."""

    @property
    def start(self) -> float:
        """When the utterance under way starts. No earlier sample is needed again."""
        return self._whole.start + self._first_step * STEP

    def _drop(self, steps: int) -> None:
        self._first_step += steps
        del self._speech[:steps], self._power[:steps]

    def _cut(self, steps: int, before_pause: bool, end: float | None = None) -> Segment:
        """The utterance that the first so many steps make. Beside a pause it has a margin."""
        before, after = unsearched(np.array(self._speech[:steps], np.float32), self._settings)
        start, margins = self.start, (before * self._after_pause, after * before_pause)
        self._drop(steps)
        self._parts, self._after_pause, end = self._parts + 1, before_pause, end or self.start
        return self._whole.part(self._parts, (start, end), margins=margins, recording_seconds=end)

    def _step(self, row: Samples) -> Iterator[Segment]:
        settings, margin = self._settings, round(self._settings.margin / STEP)
        self._speech.append(self._detector(row))
        self._power.append(float(row @ row) * 32768**2 / HOP)
        voiced = self._speech[-1] > settings.threshold
        self.has_speech |= voiced
        self._quiet_steps = 0 if voiced else self._quiet_steps + 1
        if self._quiet_steps > max(settings.pause / STEP, margin):
            if self.has_speech:
                yield self._cut(len(self._speech) - self._quiet_steps + margin, before_pause=True)
            self.has_speech, self._after_pause = False, True
            self._drop(max(len(self._speech) - margin, 0))
        elif len(self._speech) * STEP > 1.25 * settings.longest:  # where the segmenter would cut
            activity = Activity(*np.array([self._speech, self._power], np.float32))
            steps = next(forced_cuts(activity, 0, len(self._speech), settings.longest))
            yield self._cut(steps, before_pause=False)

    def accept(self, samples: Samples) -> list[Segment]:
        """The utterances that these samples end."""
        self._samples += len(samples)
        waiting = np.concatenate([self._waiting, self._resample(samples)])
        rows, self._waiting = np.split(waiting, [len(waiting) // HOP * HOP])
        return [part for row in rows.reshape(-1, HOP) for part in self._step(row)]

    def finish(self) -> list[Segment]:
        """The utterance that the end of the audio ends, unless only a pause is left."""
        self._detector.reset()
        _idle_detectors.put(self._detector)
        end = self._whole.start + self._samples / self._rate
        if end - self.start < 2 * MIN_SECONDS or (self._after_pause and not self.has_speech):
            return []
        return [self._cut(len(self._speech), before_pause=False, end=end)]


def cut_at_pauses(whole: Segment, sound: Sound, settings: Segmentation) -> list[Segment]:
    """The utterances that a stream of the segment's samples would have."""
    endpointer, parts = Endpointer(whole, sound.rate, settings), []
    end, block = round(whole.end * sound.rate), BLOCK_SECONDS * sound.rate
    for first in range(round(whole.start * sound.rate), end, block):
        samples = sound.read(first, min(block, end - first))
        try:
            parts += endpointer.accept(finite(samples))
        except WerflowError as error:
            raise WerflowError(f"{whole.place or whole.audio}: {error}") from None
    return parts + endpointer.finish()
