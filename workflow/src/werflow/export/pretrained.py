"""The stages of an export that run a pretrained model: an encoder, and a neural LM."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from werflow.decoding import nbest
from werflow.decoding.packed_lm import unpack_lm
from werflow.export.network import TorchContext
from werflow.kaldi.ark import read_ark
from werflow.kaldi.programs import Kaldi
from werflow.models.pretrained.encoder import StoredEncoder
from werflow.models.pretrained.lm import CausalLm
from werflow.models.pretrained.states import read_repeated
from werflow_runtime.audio import Opener, read_waveforms
from werflow_runtime.export import Export
from werflow_runtime.manifest import FrontEndSettings
from werflow_runtime.rounding import Matrix
from werflow_runtime.segments import Segment


class EncoderFrontEnd:
    """Computes features from audio with an export's pretrained encoder."""

    def __init__(
        self, export: Export, settings: FrontEndSettings, kaldi: Kaldi, context: TorchContext
    ) -> None:
        self._settings, self._kaldi, self._context = settings, kaldi, context
        self._busy = threading.Lock()  # the encoder's hooks collect one utterance's layers
        with context() as device:
            self._encoder = StoredEncoder(export["encoder.safetensors"], device)

    def __call__(self, segments: Sequence[Segment], open_audio: Opener) -> Iterator[Matrix]:
        rate, keys = self._settings.features.rate, list(map(str, range(len(segments))))
        with self._kaldi.apart() as kaldi:
            path = kaldi.scratch / "states.ark"
            waveforms = read_waveforms(segments, rate, open_audio)
            with self._busy, self._context():
                frames = self._encoder.write(path, keys, waveforms, rate)
            states = read_repeated(path, frames) if self._settings.repeated else read_ark(path)
            yield from (matrix for _, matrix in states)


class NeuralRescorer:
    """Rescores lattices with an export's neural LM."""

    def __init__(
        self, export: Export, symbols: Mapping[int, str], kaldi: Kaldi, context: TorchContext
    ) -> None:
        with kaldi.apart() as unpacking, context() as device:
            self._settings = unpack_lm(export["neural_lm.zip"], unpacking.scratch)
            self._lm = CausalLm(unpacking.scratch, device, self._settings.language)
        self._words, self._context = partial(nbest.spoken, symbols, export.manifest.ignore), context
        self._busy = threading.Lock()  # a tokenizer takes one caller at a time

    def __call__(self, kaldi: Kaldi, lattices: Path) -> Path:
        settings, rescored = self._settings, kaldi.scratch / "neural.lat"
        lists = nbest.nbest_lists(kaldi, lattices, settings.weights, settings.count)
        with self._busy, self._context():
            lists = nbest.with_neural_costs(lists, self._words, self._lm.costs)
        nbest.interpolate(kaldi, lattices, lists, settings.share, rescored)
        return rescored
