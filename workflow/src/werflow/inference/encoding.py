"""An export's pretrained encoder, whose output is rounded as the workflow rounds it."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import torch

from werflow.features.streams import FeatureSource
from werflow.inference.exported import Export
from werflow.kaldi.ark import Matrix, read_ark
from werflow.models.pretrained.hub import require_extra
from werflow.models.pretrained.states import read_repeated


class Encoding:
    def __init__(self, export: Export, device: torch.device) -> None:
        require_extra()
        from werflow.models.pretrained.encoder import Encoder

        self._export, self._encoder = export, Encoder(export["encoder"], device)

    def read(
        self, stream: str, sources: Sequence[FeatureSource], scratch: Path
    ) -> Iterator[Matrix]:
        rate, path = self._export.streams[stream].sample_rate, scratch / "states.ark"
        assert rate
        numbered = [each._replace(id=str(number)) for number, each in enumerate(sources)]
        frames = self._encoder.write(path, "Encoding", numbered, rate)
        repeated = self._export.settings.encoder_frame_ms == 10
        return (
            matrix for _, matrix in (read_repeated(path, frames) if repeated else read_ark(path))
        )
