"""benchmarks/versus.py compares like with like. Its timings are not judged here."""

import importlib
import os
import re
import sys

import pytest

from support import ROOT
from werflow.config.load import resolve
from werflow.tools.cfg.convert import convert

CHECKOUT = os.environ.get("WERFLOW_TEST_PYTORCH_KALDI")


@pytest.mark.parametrize(
    ("kind", "optimizer", "batch_size"), [("MLP", "sgd", 128), ("liGRU", "rmsprop", 8)]
)
def test_werflow_honours_the_cfg_that_both_run(tmp_path, monkeypatch, kind, optimizer, batch_size):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    versus = importlib.import_module("versus")
    versus.write_cfg(tmp_path / "versus.cfg", kind, "cpu", epochs=3, threads=1, seed=7)
    config = resolve(convert(tmp_path / "versus.cfg").values).experiments["out"]
    assert config.model.networks["encoder"].type == kind.lower()
    assert config.train.of("encoder").optimizer.type == optimizer
    assert (config.train.batch_size, config.train.epochs, config.seed) == (batch_size, 3, 7)
    assert (config.score.lm_weights, config.score.penalties) == ([*versus.LM_WEIGHTS], [0])


@pytest.mark.skipif(not CHECKOUT, reason="WERFLOW_TEST_PYTORCH_KALDI names no checkout")
def test_both_sides_recognise_speech(trained, tmp_path):
    corpus = trained.copy(tmp_path / "corpus", results=False)
    script = [sys.executable, ROOT / "benchmarks/versus.py", CHECKOUT, ".", tmp_path / "work"]
    printed = corpus.command([*script, "--networks=MLP", "--epochs=3"]).stdout
    rates = [float(rate) for rate in re.findall(r"(?:dev|test) ([\d.]+)%", printed)]
    assert len(rates) == 4
    assert max(rates) < 70
