"""scripts/check-gpu, on the CPU. CI runs the whole of it."""

import os
import subprocess
import sys

import pytest
import torch

from support import ROOT, TIMEOUT
from werflow.models import layers
from werflow.models.recurrent.ligru import LigruCell
from werflow.tools.gpucheck.command import main

LIGRU = ["--device", "cpu", "--presets", "ligru", "--parts", "gradients"]


def failures(path):
    return [line.split()[1:3] for line in path.read_text().splitlines() if "FAILED" in line]


def test_it_passes_from_a_checkout_and_its_summary_names_no_folder(tmp_path):
    command = [sys.executable, ROOT / "scripts/check-gpu", *LIGRU]
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    subprocess.run(command, cwd=tmp_path, env=environment, timeout=TIMEOUT, check=True)
    summary = (tmp_path / "check-gpu.txt").read_text()
    assert "0 of 6 checks failed" in summary
    assert "/" not in summary


def test_a_gradient_that_is_a_hundredth_off_fails(monkeypatch, tmp_path):
    right = LigruCell.weight_gradient
    monkeypatch.setattr(LigruCell, "weight_gradient", lambda *given: 1.01 * right(*given))
    assert main([*LIGRU, "--out", str(tmp_path / "out")]) == 1
    assert failures(tmp_path / "out") == [["ligru", "reference"]]


def test_a_gradient_that_is_wrong_in_float32_alone_fails(monkeypatch, tmp_path):
    def wrong(_, before, d_gates):
        return d_gates.T @ before * (1.01 if before.dtype == torch.float32 else 1)

    monkeypatch.setattr(LigruCell, "weight_gradient", wrong)
    assert main([*LIGRU, "--out", str(tmp_path / "out")]) == 1
    assert failures(tmp_path / "out") == [["ligru", "fp32"]]


def test_padding_that_counts_fails(monkeypatch, tmp_path):
    monkeypatch.setattr(
        layers, "_moments", lambda rows, _, right=layers._moments: right(rows, None)
    )
    assert main([*LIGRU, "--out", str(tmp_path / "out")]) == 1
    assert ["ligru", "fp32"] in failures(tmp_path / "out")


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_without_a_gpu_it_fails_and_says_what_can_run(tmp_path):
    assert main(["--out", str(tmp_path / "out")]) == 1
    assert "--device cpu" in (tmp_path / "out").read_text()


def test_a_file_of_the_users_is_not_replaced_by_the_summary(tmp_path, capsys):
    (notes := tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(SystemExit):
        main(["--device=cpu", f"--out={notes}"])
    assert "--force" in capsys.readouterr().err
    assert notes.read_text() == "mine"
