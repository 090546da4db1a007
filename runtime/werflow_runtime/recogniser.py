"""The recogniser: audio → segmenter → front ends → network → search → words with times.

The workflow makes a rule of each of these stages, and stores what passes between them.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from werflow_runtime.audio import Opener
from werflow_runtime.calibration import calibrated
from werflow_runtime.rounding import Frames, Matrix
from werflow_runtime.segmenter import searched_from, segment, without_margins
from werflow_runtime.segments import Segment, Word
from werflow_runtime.settings import Segmentation
from werflow_runtime.speakers import speaker_groups
from werflow_runtime.transcript import Transcript


class FrontEnd(Protocol):
    def __call__(self, segments: Sequence[Segment], open_audio: Opener) -> Iterable[Frames]:
        """One stream of features for each segment, normalised or adapted by its `speaker`."""


class Network(Protocol):
    def __call__(self, features: Iterable[Mapping[str, Matrix]]) -> Iterable[Frames]:
        """Each segment's acoustic scores, from its features by stream."""


class Search(Protocol):
    def __call__(self, scores: Iterable[Matrix], times: bool) -> Iterable[list[Word]]:
        """Each segment's words after any rescoring, timed from its first score if `times`."""


@dataclass(frozen=True)
class Recogniser:
    """It never changes, and holds nothing of a call, so threads may share it."""

    segmenter: Segmentation | None
    """None for a model that reads stored features, which cannot be cut by their audio."""
    front_ends: Mapping[str, FrontEnd]
    network: Network
    search: Search
    frame_shift: float
    """The seconds from one of the network's output frames to the next."""
    calibration: Sequence[float] | None = None
    """The weights that turn posteriors into chances of being right. Earlier exports have none."""
    threads: int = 1

    def segments(self, utterances: Sequence[Segment], open_audio: Opener) -> list[list[Segment]]:
        """What is decoded of each utterance, whose `recording_seconds` must be known."""
        groups, settings = speaker_groups(utterances), self.segmenter
        grouped = (replace(utterance, speaker=groups[utterance.id]) for utterance in utterances)
        if not settings:
            return [[utterance] for utterance in grouped]
        with ThreadPoolExecutor(self.threads) as pool:
            return list(pool.map(lambda whole: segment(whole, settings, open_audio), grouped))

    def features(
        self, segments: Sequence[Segment], open_audio: Opener
    ) -> Iterator[dict[str, Matrix]]:
        streams = [front_end(segments, open_audio) for front_end in self.front_ends.values()]
        for matrices in zip(*streams, strict=True):
            yield dict(zip(self.front_ends, map(np.asarray, matrices), strict=True))

    def words(
        self, segments: Sequence[Segment], open_audio: Opener, times: bool
    ) -> Iterator[list[Word]]:
        """Each segment's words, in its recording's time."""
        scores = self.network(self.features(segments, open_audio))
        decoded = self.search(without_margins(segments, scores, self.frame_shift), times)
        for part, words in zip(segments, decoded, strict=True):
            offset = searched_from(part, self.frame_shift)
            words = calibrated(words, self.calibration) if times and self.calibration else words
            yield [
                replace(word, start=round(word.start + offset, 2), end=round(word.end + offset, 2))
                for word in ([] if part.silent else words)
            ]

    def transcribe(
        self, utterances: Sequence[Segment], open_audio: Opener, times: bool = False
    ) -> Iterator[Transcript]:
        """The utterances' transcripts in order, each as soon as it is decoded."""
        parts = self.segments(utterances, open_audio)
        words = self.words([part for some in parts for part in some], open_audio, times)
        for utterance, some in zip(utterances, parts, strict=True):
            yield Transcript.of(utterance, [word for _ in some for word in next(words)], times)
