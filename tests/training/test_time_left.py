"""The time that training says it has left."""

import pytest

from werflow.common.screen import Screen
from werflow.training import progress


@pytest.mark.parametrize(
    ("reports", "said"),
    [
        ([(2, 0), (3, 0.05), (6, 0.4)], "(40%), loss 1.000, 0:42 left"),
        ([(2, 0), (4, 0.01), (12, 0.1)], "(10%), loss 1.000, 6:36 left"),
    ],
    ids=["a short chunk's slow start", "a long chunk"],
)
def test_the_first_estimate_waits_for_enough_batches(reports, said, monkeypatch, capfd):
    now = [0]
    monkeypatch.setattr(progress, "screen", Screen())
    monkeypatch.setattr("time.monotonic", lambda: now[0])
    report = progress.Progress("mine", epochs=2, chunks=2, metrics="").reporter(epoch=1, chunk=1)
    for now[0], share in reports:
        report(share, 1.0)
    assert capfd.readouterr().err == f"mine: epoch 1/2, chunk 1/2 {said}\n"
