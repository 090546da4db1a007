import numpy as np
import pytest

from werflow.kaldi.ark import read_ark, write_ark
from werflow.kaldi.gaussians import BATCH, scored


def test_pdf_scores_are_kaldis(kaldi, mono):
    frames = np.vstack([matrix for _, matrix in read_ark(mono.features)])
    given = {str(n): frames[:n] for n in (1, BATCH, 3 * BATCH + 1)} | {"far": 20 * frames[:9]}
    write_ark(ark := kaldi.scratch / "in", given.items())
    kaldi.run(["gmm-compute-likes", mono.model, f"ark:{ark}", f"ark:{kaldi.scratch / 'out'}"])
    ours, theirs = dict(scored(mono.model, given.items())), dict(read_ark(kaldi.scratch / "out"))
    for key in given:
        assert ours[key] == pytest.approx(theirs[key], rel=1e-4)
