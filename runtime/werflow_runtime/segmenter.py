"""The segmenter: cuts a long utterance into stretches of speech, and groups them by speaker."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from werflow_runtime.audio import Opener, read_waveforms
from werflow_runtime.extractors import Mfcc
from werflow_runtime.rounding import Frames, Matrix
from werflow_runtime.segments import Segment
from werflow_runtime.settings import Features, Segmentation
from werflow_runtime.speakers import cluster_speakers
from werflow_runtime.steadiness import is_steady
from werflow_runtime.vad import find_speech

CLUSTERING = Features(type="mfcc", sample_rate=16000, mel_bins=23, cepstra=13, dither=1)
SILENT_SECONDS = 0.25  # of the segment that stands for an utterance with no speech


def segment(utterance: Segment, settings: Segmentation, open_audio: Opener) -> list[Segment]:
    """What is decoded of an utterance: its parts if it is long or steady, and otherwise itself.

    There is always a segment, so that no later stage has to provide for an empty chunk.
    """
    long = settings.cuts(utterance.seconds)
    if (utterance.span or utterance.varies) and not long:
        return [utterance]
    with open_audio(str(utterance.audio)) as sound:
        if not (long or is_steady(sound, utterance.seconds)):
            return [utterance]
        speech = find_speech(sound, (utterance.start, utterance.end), settings) if long else {}
    speech = speech or {(utterance.start, utterance.start + SILENT_SECONDS): (SILENT_SECONDS,) * 2}
    parts = [utterance.part(n, span, margins=speech[span]) for n, span in enumerate(speech, 1)]
    features = map(Mfcc(CLUSTERING), read_waveforms(parts, CLUSTERING.rate, open_audio))
    return [
        replace(part, speaker=f"{utterance.id}#speaker{cluster}")
        for part, cluster in zip(parts, cluster_speakers(features), strict=True)
    ]


def searched_from(segment: Segment, frame_shift: float) -> float:
    """The time in its recording at which the search of a segment starts."""
    return segment.start + int(segment.margins[0] / frame_shift) * frame_shift


def without_margins(
    segments: Iterable[Segment], scores: Iterable[Frames], frame_shift: float
) -> Iterator[Matrix]:
    """The frames of each segment that are searched, which are at least one."""
    for segment, frames in zip(segments, map(np.asarray, scores), strict=True):
        before, after = (int(seconds / frame_shift) for seconds in segment.margins)
        before = min(before, len(frames) - 1)
        yield frames[before : max(len(frames) - after, before + 1)]
