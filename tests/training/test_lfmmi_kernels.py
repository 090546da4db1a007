"""LF-MMI's CUDA source, run by CPU threads, against the host's arithmetic. check-gpu uses a GPU."""

import shutil

import numpy as np
import pytest
import torch

from cuda_on_cpu import CpuKernels
from werflow.models.objectives import kernels
from werflow.tools.gpucheck.trial import Case, CaseRun, small_encoder
from werflow.training import loop
from werflow.training.buckets import place

THREADS, LANES = 4, 2  # so a row has two parts, and a batch of three an idle lane


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
@pytest.mark.parametrize(
    ("preset", "lengths"), [("chain", [40, 1, 14, 29, 5]), ("fine_tuned", [3, 1, 2])]
)
def test_padded_batches_of_pieces_get_the_host_s_measures_and_gradients(
    monkeypatch, tmp_path, preset, lengths
):
    monkeypatch.setattr(kernels, "LANES", LANES)
    stand_in = CpuKernels(kernels.source(), THREADS, tmp_path)
    monkeypatch.setattr(kernels, "kernels_on", lambda _: stand_in)
    train = {"batch_size": 3, "max_length": 10, "label_smoothing": 0.1, "precision": "fp32"}
    encoder = small_encoder("chain") | {"size": 20, "dropout": 0}
    case = Case(preset, np.array(lengths), 7, encoder, train)
    found = {}
    for pad in (True, False):
        trial = CaseRun(case, torch.device("cpu"))
        step = loop.backward_step(trial.model, trial.frames, trial.epoch)
        measures = [step(batch) for batch in place(trial.batches(), trial.device, pad)]
        found[pad] = measures, [weight.grad for weight in trial.model.parameters()]
    torch.testing.assert_close(found[True], found[False], atol=1e-4, rtol=1e-3)
