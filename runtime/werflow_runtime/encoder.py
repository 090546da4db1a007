"""A pretrained speech encoder as a front end, in ONNX Runtime."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from werflow_runtime.audio import Opener, Samples, read_waveforms
from werflow_runtime.encoder_windows import HOP, framed, whole_frames, windows
from werflow_runtime.features import AudioFrontEnd
from werflow_runtime.manifest import FrontEndSettings
from werflow_runtime.network import onnx_session
from werflow_runtime.recogniser import FrontEnd
from werflow_runtime.rounding import Matrix
from werflow_runtime.segments import Segment

ENCODER = "encoder.onnx"
"""It takes `samples` at 16 kHz, and gives its chosen layers side by side for every 20 ms."""


class OnnxEncoder:
    """It runs on the thread that calls it, and threads may share it."""

    def __init__(self, path: Path, settings: FrontEndSettings) -> None:
        self._session, self._settings = onnx_session(path), settings

    def _window(self, samples: Samples) -> Matrix:
        return self._session.run(None, {"samples": samples})[0]

    def states(self, samples: Samples) -> Matrix:
        """The features of one utterance, whose samples are at the front end's rate."""
        rows = framed(samples, self._settings.features.rate)
        samples = whole_frames(rows)
        parts = [self._window(samples[w.samples])[w.kept] for w in windows(len(samples) // HOP)]
        states = np.concatenate(parts)
        return states.repeat(2, axis=0)[: len(rows)] if self._settings.repeated else states

    def __call__(self, segments: Sequence[Segment], open_audio: Opener) -> Iterator[Matrix]:
        return map(self.states, read_waveforms(segments, self._settings.features.rate, open_audio))


def front_end(settings: FrontEndSettings, encoder: Path | None) -> FrontEnd:
    """The runtime's front end for one feature stream. `encoder` is the export's, if it has one."""
    if encoder and settings.features.type == "encoder":
        return OnnxEncoder(encoder, settings)
    return AudioFrontEnd(settings.features)
