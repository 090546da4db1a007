"""`werflow_runtime.load`: the recogniser with ONNX Runtime's network and a search in process."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from werflow_runtime.arrays import CallAudio
from werflow_runtime.audio import ArraySound, Opener, duration
from werflow_runtime.encoder import ENCODER, front_end
from werflow_runtime.endpointer import cut_at_pauses
from werflow_runtime.errors import WerflowError
from werflow_runtime.export import Export
from werflow_runtime.network import NETWORK, OnnxNetwork
from werflow_runtime.new_words import pronounce
from werflow_runtime.packing import G2P, opened_model
from werflow_runtime.partial import PartialDecoder
from werflow_runtime.recogniser import Recogniser
from werflow_runtime.search.splicing import with_words
from werflow_runtime.search.tables import TABLES, SearchTables
from werflow_runtime.search.words import InProcessSearch
from werflow_runtime.segments import Segment
from werflow_runtime.settings import Segmentation
from werflow_runtime.sound_files import open_sound_file
from werflow_runtime.stream import Stream
from werflow_runtime.transcript import Transcript


class StreamLikeRecogniser(Recogniser):
    """It cuts a recording where a stream of it would be cut, so both give the same words."""

    def segments(self, utterances: Sequence[Segment], open_audio: Opener) -> list[list[Segment]]:
        def parts(utterance: Segment) -> list[Segment]:
            with open_audio(str(utterance.audio)) as sound:
                return cut_at_pauses(utterance, sound, self.segmenter or Segmentation())

        return list(map(parts, utterances))


def _tables(export: Export, words: Sequence[str]) -> SearchTables:
    tables = SearchTables.load(export[TABLES])
    if not words:
        return tables
    if not (slots := tables.slots):
        raise WerflowError(
            "this model cannot take new words, since its phones depend on those that follow. "
            "Those of the `chain` and `ctc` presets can."
        )
    added = pronounce(words, tables.symbols, slots.phone_set, export.get(G2P))
    numbered = {word: list(map(slots.phone_set.spell, ways)) for word, ways in added.items()}
    return with_words(tables, slots, numbered) if added else tables


def whole_file(path: Path) -> Segment:
    with open_sound_file(str(path)) as sound:
        return Segment(path.stem, str(path), audio=str(path), recording_seconds=sound.seconds)


class Model:
    """A loaded model. It never changes and reads no file again, so threads may share it."""

    def __init__(self, export: Export, words: Sequence[str]) -> None:
        self.manifest = manifest = export.manifest
        self._network = OnnxNetwork(export[NETWORK], manifest)
        self._search = InProcessSearch(_tables(export, words), manifest)
        streams = manifest.front_ends
        has_encoder = any(settings.features.type == "encoder" for settings in streams.values())
        self._encoder = export[ENCODER] if has_encoder else None
        # A speaker's mean takes all their speech, which the segmenter groups and a stream lacks.
        by_speaker = any(settings.features.cmvn == "speaker" for settings in streams.values())
        self.recogniser = (Recogniser if by_speaker else StreamLikeRecogniser)(
            manifest.segmenter,
            {name: front_end(settings, self._encoder) for name, settings in streams.items()},
            self._network,
            self._search,
            manifest.network.frame_shift,
            manifest.calibration,
        )

    def transcribe(
        self, *audio: Any, rate: float | None = None, times: bool = False
    ) -> list[Transcript]:
        """A transcript for each audio file, or array of samples at `rate`. Lists are taken too.

        With `times`, each has its `words`, with their times and confidences.
        """
        given = CallAudio.of(audio, rate, open_sound_file)
        utterances = [whole_file(one) if isinstance(one, Path) else one for one in given.inputs]
        # Files of one name in two folders share an id, which the recogniser's groups go by.
        numbered = [replace(utterance, id=str(n)) for n, utterance in enumerate(utterances)]
        for utterance in utterances:
            try:
                duration(utterance.recording_seconds, None, longest=math.inf)
            except WerflowError as error:
                raise WerflowError(f"{utterance.audio}: {error}") from None
        transcripts = self.recogniser.transcribe(numbered, given.open, times)
        return [
            replace(transcript, id=utterance.id, recording=utterance.id)
            for utterance, transcript in zip(utterances, transcripts, strict=True)
        ]

    def stream(self, rate: float, partials: bool = True) -> Stream:
        """A stream for audio of `rate` samples a second. Without `partials`, its text comes only
        at each pause, for about half the work. So it does with an encoder, which needs it all.
        """
        rate, manifest = ArraySound.of([0.0], rate).rate, self.manifest
        decoder = partial(PartialDecoder, manifest, self._network, self._search, rate)
        settings = manifest.segmenter or Segmentation()
        partials &= not self._encoder
        return Stream(self.recogniser, rate, settings, decoder if partials else None)


def load(model: str | Path, words: Iterable[str] = ()) -> Model:
    """Read an exported folder or a packed model, to `transcribe` and `stream` with.

    `words` are added to those that it can write. Each may have its phones after it, as in a
    lexicon's line: `words=["Kubernetes", "Nguyen W IH1 N"]`.
    """
    with opened_model(model) as export:
        return Model(export, words.splitlines() if isinstance(words, str) else list(words))
