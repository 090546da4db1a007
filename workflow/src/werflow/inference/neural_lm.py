"""Rescoring with an export's neural language model, as the workflow does it."""

import tempfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import torch

from werflow.decoding import nbest
from werflow.inference.exported import Export
from werflow.inference.packed_lm import unpack_lm
from werflow.kaldi.programs import Kaldi
from werflow.models.pretrained.hub import require_extra


class NeuralRescorer:
    def __init__(self, export: Export, symbols: Mapping[int, str], device: torch.device) -> None:
        require_extra()
        from werflow.models.pretrained.lm import CausalLm

        with tempfile.TemporaryDirectory(prefix="werflow-") as folder:
            self._settings = unpack_lm(export["neural_lm"], Path(folder))
            self._lm = CausalLm(Path(folder), device, self._settings.language)
        self._words = partial(nbest.spoken, symbols, export.settings.ignore)

    def __call__(self, kaldi: Kaldi, lattices: Path) -> Path:
        settings, rescored = self._settings, kaldi.scratch / "neural.lat"
        lists = nbest.best_few(kaldi, lattices, settings.weights, settings.count)
        lists = nbest.with_neural_costs(lists, self._words, self._lm.costs)
        nbest.interpolate(kaldi, lattices, lists, settings.share, rescored)
        return rescored
