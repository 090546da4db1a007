"""Features, batches and context: the places where pytorch-kaldi loses or mixes frames."""

import numpy as np
import pytest
import soundfile
import torch

from support import DEMO, raw_features
from werflow.config.data import Features
from werflow.config.presets.frames import FRAME_PRESETS
from werflow.config.presets.speech import TrainingSpeech
from werflow.corpus import chunks
from werflow.kaldi.ark import read_ark
from werflow.training.acoustic import Acoustic, Frames
from werflow.training.batching import chunk_members, frame_batches, sequence_batches
from werflow.training.header import (
    ModelHeader,
)
from werflow.training.store import row_type
from werflow_runtime.features import finish, moments
from werflow_runtime.segments import Segment
from werflow_runtime.speakers import speaker_groups


@pytest.mark.parametrize(("kind", "bins"), [("mfcc", 23), ("fbank", 40)])
def test_features_are_kaldis(kaldi, kind, bins):
    samples, rate = soundfile.read(min((DEMO / "audio").iterdir()), dtype="int16")
    soundfile.write(wav := kaldi.scratch / "a.wav", samples, rate)
    (scp := kaldi.scratch / "wav.scp").write_text(f"a {wav}\n")
    options = [
        "--dither=0",
        "--use-energy=false",
        f"--sample-frequency={rate}",
        f"--num-mel-bins={bins}",
    ]
    kaldi.run([f"compute-{kind}-feats", *options, f"scp:{scp}", f"ark:{wav}.ark"])
    kaldi.run(
        [
            "apply-cmvn",
            "--norm-vars=true",
            f"ark:{kaldi.folders[0]}/compute-cmvn-stats ark:{wav}.ark ark:- |",
            f"ark:{wav}.ark",
            "ark:-",
        ],
        ["add-deltas", "--delta-order=3", "ark:-", f"ark:{wav}.done"],
    )
    settings = Features(type=kind, sample_rate=rate, dither=0)
    raw = raw_features(wav, settings)
    np.testing.assert_allclose(raw, dict(read_ark(f"{wav}.ark"))["a"], atol=2e-3)
    done = finish(raw, moments(raw), Features(norm_vars=True, deltas=3))
    np.testing.assert_allclose(done, dict(read_ark(f"{wav}.done"))["a"], atol=2e-3)
    waveform = raw_features(wav, Features(type="waveform", sample_rate=rate))
    assert waveform.shape == (len(raw), 80)


def test_each_epoch_deals_every_utterance_once_and_anew():
    dealt = [[chunk_members(50, 7, epoch, n, 4).tolist() for n in range(1, 5)] for epoch in (1, 2)]
    assert sorted(n for chunk in dealt[0] for n in chunk) == list(range(50))
    assert dealt[0] != dealt[1]


def test_every_frame_is_in_one_batch():
    random, lengths = np.random.default_rng(0), np.array([125, 126, 7, 330])
    sequences = sequence_batches(lengths, 3, 100, random)
    for batches in (frame_batches(588, 128, random), sequences):
        assert sorted(np.concatenate([batch.rows for batch in batches])) == list(range(588))
    assert sorted(n for batch in sequences for n in batch.lengths) == [
        7,
        26,
        30,
        100,
        100,
        100,
        100,
        125,
    ]
    assert sequences[0].lengths[0] == 125


def test_a_batch_mixes_the_pieces_of_many_utterances():
    batches = sequence_batches(np.full(40, 800), 8, 100, np.random.default_rng(0))
    assert min(len(set(batch.utterances)) for batch in batches) >= 5


def test_context_stays_within_the_utterance():
    header = {
        "model": FRAME_PRESETS["mlp"](TrainingSpeech())["model"] | {"context": {"features": [2, 1]}}
    }
    header |= {"dims": {"features": 1}, "sizes": {"pdf": 9}}
    statistics = {"mean.features": np.float32([10]), "std.features": np.float32([2])}
    table = np.zeros(5, row_type({"features": 1}, ["pdf"]))
    table["features"][:, 0], table["pdf"] = [10, 12, 14, 16, 18], [4, 5, 6, 7, 8]
    inputs = Frames(Acoustic.create(ModelHeader(**header), statistics), table, [3, 2]).take(
        torch.arange(5)
    )
    assert inputs["features"].tolist() == [
        [0, 0, 0, 1],
        [0, 0, 1, 2],
        [0, 1, 2, 2],
        [3, 3, 3, 4],
        [3, 3, 4, 4],
    ]
    assert inputs["pdf"].tolist() == [4, 5, 6, 7, 8]


def test_one_voice_with_many_utterances_still_fills_many_chunks():
    utterances = [Segment(f"LJ-{n:05}", "reader") for n in range(30_000)]
    groups = speaker_groups(utterances)
    assert len(set(groups.values())) == 16
    assert len(chunks.cut(utterances, 4, groups)) == 4
    assert all(7000 < len(members) < 8000 for members in chunks.cut(utterances, 4, None).values())
