"""The utterances that the report plays, as MP3 files in a folder beside the page.

They are people's speech, so the page only names them: it can be shared without them.
"""

import hashlib
import io
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from werflow.common.errors import Problems, WerflowError
from werflow.corpus import audio
from werflow.corpus.datasets import AS_IT_IS, Reading, read_dataset
from werflow.report import mistakes
from werflow.report.suspects import read_suspects
from werflow.scoring.summary import read_alignments
from werflow_runtime.audio import read_samples
from werflow_runtime.segments import Segment, Span

RATE = 16000
LONGEST = 60.0  # seconds of one utterance
BUDGET = 5 * 2**20  # bytes of them all

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class AudioDataset:
    """Where a set's audio is found."""

    location: str
    commands: bool
    """Whether the run made features with its `wav.scp` commands. If not, they are never run."""
    reading: Reading = AS_IT_IS


class Clip(NamedTuple):
    """An utterance's MP3 file in the folder of clips. A note says why it is cut short or absent."""

    file: str = ""
    note: str = ""


ClipIndex = dict[str, dict[str, Clip]]
"""`index[table][utterance]`, where a table is the path of an `alignment.txt` or a `quality.csv`."""


class ClipFolder:
    """Writes each utterance that is asked for once, until the budget is spent."""

    def __init__(self, folder: Path, budget: int = BUDGET) -> None:
        self._folder, self._bytes_left = folder, budget
        self._utterances: dict[AudioDataset, dict[str, Segment]] = {}
        self._clips: dict[tuple[AudioDataset, str, Span | None], Clip] = {}

    def _find(self, dataset: AudioDataset, key: str) -> Segment | None:
        if dataset not in self._utterances:
            try:
                utterances = read_dataset(dataset.location, Problems(), True, dataset.reading)
            except WerflowError as error:
                log.warning("No audio: %s", error)
                utterances = []
            self._utterances[dataset] = {utterance.id: utterance for utterance in utterances}
        return self._utterances[dataset].get(key)

    def _encode(self, source: str, span: Span | None) -> Clip:
        with audio.opened(source) as sound:
            samples = read_samples(sound, span, RATE) / 32768
        kept, mp3 = samples[: int(LONGEST * RATE)], io.BytesIO()
        soundfile.write(mp3, np.clip(kept, -1, 1), RATE, format="MP3")
        # Named by its content, so that a copy of an earlier page never plays another utterance.
        name = f"{hashlib.sha256(mp3.getvalue()).hexdigest()[:16]}.mp3"
        self._bytes_left -= (self._folder / name).write_bytes(mp3.getvalue())
        return Clip(name, f"The first {LONGEST:.0f} s." if len(kept) < len(samples) else "")

    def _write(self, dataset: AudioDataset, key: str, span: Span | None) -> Clip:
        if self._bytes_left <= 0:
            return Clip(note="Its audio is left out, to keep the clips few.")
        utterance = self._find(dataset, key)
        if not utterance and span:  # a segment that the run has cut from a long recording
            utterance = self._find(dataset, key.rpartition("#")[0])
        if not utterance or not utterance.audio:
            return Clip(note="The dataset has no audio for it.")
        if audio.is_command(utterance.audio) and not dataset.commands:
            return Clip(note="Its audio comes from a command that this run does not use.")
        try:
            return self._encode(utterance.audio, span or utterance.span)
        except (WerflowError, soundfile.SoundFileError, ValueError) as error:
            log.warning("%s: %s", utterance.place, error)
            return Clip(note="Its audio could not be read: see the log of the rule `clips`.")

    def add(self, dataset: AudioDataset, key: str, span: Span | None = None) -> Clip:
        """An utterance's clip, or a note of why it has none. Faulty audio never raises."""
        if (dataset, key, span) not in self._clips:
            self._clips[dataset, key, span] = self._write(dataset, key, span)
        return self._clips[dataset, key, span]


_Request = tuple[str, AudioDataset, str, Span | None]


def _most_errors(table: str, dataset: AudioDataset) -> Iterator[_Request]:
    for utterance in mistakes.worst(read_alignments(table)):
        yield table, dataset, utterance.id, None


def _worst_fits(table: str, dataset: AudioDataset) -> Iterator[_Request]:
    for row in read_suspects(table):
        yield table, dataset, row["utterance"], (float(row["start"]), float(row["end"]))


def write_clips(
    alignments: Sequence[tuple[str, AudioDataset]],
    qualities: Sequence[tuple[str, AudioDataset]],
    folder: Path,
) -> ClipIndex:
    """Write the worst utterances of each `alignment.txt` and `quality.csv`, and index them.

    It goes rank by rank, so that a budget that runs out has served every table's worst.
    """
    rankings = [_most_errors(table, dataset) for table, dataset in alignments]
    rankings += [_worst_fits(table, dataset) for table, dataset in qualities]
    clips, index = ClipFolder(folder), ClipIndex()
    for table, dataset, key, span in filter(None, chain.from_iterable(zip_longest(*rankings))):
        index.setdefault(table, {})[key] = clips.add(dataset, key, span)
    return index
