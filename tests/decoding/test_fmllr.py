import numpy as np
import pytest

from werflow.hmm import fmllr
from werflow.kaldi.ark import read_ark


def test_a_long_speaker_is_sampled_from_end_to_end_and_a_short_one_is_kept():
    speakers = {f"long{n:03}": "long" for n in range(100)} | {"short1": "short", "short2": "short"}
    heard = fmllr.sample(speakers, dict.fromkeys(speakers, fmllr.ENOUGH_FRAMES // 25))
    assert heard == {*(f"long{n:03}" for n in range(0, 100, 4)), "short1", "short2"}


@pytest.mark.xdist_group("mono")
def test_utterances_outside_the_sample_get_their_speakers_transform(kaldi, mono, monkeypatch):
    monkeypatch.setattr(fmllr, "ENOUGH_FRAMES", 2000)
    sat, made = fmllr.SatModel(mono.model, mono.tree, mono.model), kaldi.scratch / "adapted"
    speakers = dict.fromkeys(mono.transcripts.text, "one")
    fmllr.adapt_supervised(
        kaldi, mono.phones, sat, mono.features, speakers, mono.transcripts, made, False
    )
    before, after = dict(read_ark(mono.features)), dict(read_ark(made))
    assert list(after) == list(before)
    plain, adapted = (np.vstack(list(each.values())) for each in (before, after))
    assert len(plain) > 3 * fmllr.ENOUGH_FRAMES
    assert abs(adapted - plain).mean() > 0.01
    extended = np.c_[plain, np.ones(len(plain))]
    transform = np.linalg.lstsq(extended, adapted)[0]
    np.testing.assert_allclose(extended @ transform, adapted, atol=1e-2)
