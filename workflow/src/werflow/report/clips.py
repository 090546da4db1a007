"""Utterances as MP3, which every browser plays, within a budget that keeps the page small."""

import io
import logging
from dataclasses import dataclass

import numpy as np
import soundfile

from werflow.common.errors import Problems, WerflowError
from werflow.corpus import audio
from werflow.corpus.datasets import AS_IT_IS, Reading, read_dataset
from werflow_runtime.segments import Segment

RATE = 16000
LONGEST = 60.0  # seconds of one utterance
BUDGET = 5 * 2**20  # bytes of them all

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Dataset:
    location: str
    commands: bool
    """Whether the run made features with its `wav.scp` commands. If not, they are never run."""
    reading: Reading = AS_IT_IS


@dataclass(frozen=True)
class Clip:
    mp3: bytes = b""
    note: str = ""


def _encode(source: str, span: audio.Span) -> Clip:
    with audio.opened(source) as sound:
        samples = audio.read_samples(sound, span, RATE) / 32768
    kept, stream = samples[: int(LONGEST * RATE)], io.BytesIO()
    soundfile.write(stream, np.clip(kept, -1, 1), RATE, format="MP3")
    cut = len(kept) < len(samples)
    return Clip(stream.getvalue(), f"The first {LONGEST:.0f} s." if cut else "")


class Clips:
    def __init__(self, budget: int = BUDGET) -> None:
        self._left = budget
        self._utterances: dict[Dataset, dict[str, Segment]] = {}
        self._made: dict[tuple[Dataset, str], Clip] = {}

    def _find(self, dataset: Dataset, key: str) -> Segment | None:
        if dataset not in self._utterances:
            try:
                found = read_dataset(dataset.location, Problems(), True, dataset.reading)
            except WerflowError as error:
                log.warning("No audio: %s", error)
                found = []
            self._utterances[dataset] = {utterance.id: utterance for utterance in found}
        return self._utterances[dataset].get(key)

    def _make(self, dataset: Dataset, key: str, span: audio.Span) -> Clip:
        utterance = self._find(dataset, key)
        if not utterance and span:  # a segment that the run has cut from a long recording
            utterance = self._find(dataset, key.rpartition("#")[0])
        if not utterance or not utterance.audio:
            return Clip(note="The dataset has no audio for it.")
        if audio.is_command(utterance.audio) and not dataset.commands:
            return Clip(note="Its audio comes from a command that this run does not use.")
        try:
            return _encode(utterance.audio, span or utterance.span)
        except (WerflowError, soundfile.SoundFileError, ValueError) as error:
            log.warning("%s: %s", utterance.place, error)
            return Clip(note="Its audio could not be read: see the report's log.")

    def take(self, dataset: Dataset, key: str, span: audio.Span = None) -> Clip:
        """A clip, or a note of why there is none. Audio that is amiss never fails the report."""
        if self._left <= 0:
            return Clip(note="Its audio is left out, to keep this page small.")
        if (dataset, key) not in self._made:
            self._made[dataset, key] = self._make(dataset, key, span)
        self._left -= len(self._made[dataset, key].mp3)
        return self._made[dataset, key]
