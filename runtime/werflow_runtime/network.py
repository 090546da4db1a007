"""The recogniser's network stage, in ONNX Runtime."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from werflow_runtime.manifest import Stages
from werflow_runtime.rounding import Frames, Matrix, RoundedScores
from werflow_runtime.running_mean import subtract_running_mean

NETWORK = "model.onnx"
"""It has an input for each feature stream, and that stream's mean and deviation as metadata."""


def onnx_session(path: Path) -> Any:
    """An ONNX Runtime session of one thread, which keeps no memory between runs."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or it reports to its makers
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False  # these only grow
    return onnxruntime.InferenceSession(path.read_bytes(), options, ["CPUExecutionProvider"])


class OnnxNetwork:
    """It runs on the thread that calls it, and threads may share it."""

    def __init__(self, path: Path, stages: Stages) -> None:
        self._session = onnx_session(path)
        metadata, self._stages = self._session.get_modelmeta().custom_metadata_map, stages
        self._statistics = {
            stream: np.array(json.loads(metadata[stream]), np.float32)
            for stream in stages.front_ends
        }

    def normalised(self, stream: str, frames: Matrix) -> Matrix:
        """An utterance's features, as the network takes them."""
        mean, deviation = self._statistics[stream]
        settings = self._stages.front_ends[stream].features
        if settings.compact:  # as the tables that it was trained and scored on hold them
            frames = frames.astype(np.float16).astype(np.float32)
        if settings.cmvn == "running":
            return subtract_running_mean(frames, mean)
        return np.asarray((frames - mean) / deviation)

    def scores(self, normalised: Mapping[str, Matrix]) -> Matrix:
        return self._session.run(None, {f"features.{n}": m for n, m in normalised.items()})[0]

    def __call__(self, features: Iterable[Mapping[str, Matrix]]) -> Iterator[Frames]:
        for streams in features:
            scores = self.scores({name: self.normalised(name, m) for name, m in streams.items()})
            yield RoundedScores.of(scores) if self._stages.network.rounded else scores
