"""Label smoothing and SpecAugment."""

import random

import numpy as np
import pytest
import torch
from torch.nn import functional

from toy_training import Toy
from werflow.common.errors import WerflowError
from werflow.config.epoch import Epoch
from werflow.config.load import resolve
from werflow.models.graph import Model
from werflow.training import augment, loop
from werflow_runtime.settings import Features

LENGTHS = np.array([1, 4, 30, 200] * 100)
STREAMS = {"mel": Features(type="fbank", deltas=2), "raw": Features(type="waveform")}


def experiment(**train):
    config = {"datasets": {"train": "a", "dev": "b"}, "model": "mlp", "train": train}
    return resolve(config).experiments["default"]


def hidden(epoch=1, chunk=1, **masks):
    """Per stream and utterance: where the masks lie."""
    settings = Epoch.of(experiment(spec_augment=masks), epoch, 2)
    features = {name: torch.ones(LENGTHS.sum(), 30) for name in STREAMS}
    augment.mask(features, STREAMS, LENGTHS, settings, chunk)
    return {n: np.split(x.numpy() == 0, LENGTHS.cumsum()[:-1]) for n, x in features.items()}


def test_smoothing_is_torch_s_and_only_where_asked_for():
    model = Model(experiment().model, {"features": 2}, {"pdf": 5}).eval()
    model.networks["output"].layers[0][0].bias.data = torch.arange(5.0)
    inputs = {"features": torch.ones(4, 22), "pdf": torch.tensor([0, 0, 1, 4])}
    wanted = ["posteriors", "loss_final"]
    for given, smoothing in [((0.2,), 0.2), ((), 0)]:
        scores, loss = model(inputs, None, wanted, *given).values()
        expected = functional.cross_entropy(scores, inputs["pdf"], label_smoothing=smoothing)
        torch.testing.assert_close(loss, expected)


def test_nothing_is_masked_by_default():
    assert not any(part.any() for parts in hidden().values() for part in parts)


def test_a_time_mask_is_one_run_within_the_utterance_in_every_stream():
    found, widths = hidden(time_masks=1, time_width=8), {length: set() for length in LENGTHS}
    for mel, raw in zip(found["mel"], found["raw"], strict=True):
        assert (mel == raw).all()
        assert (mel == mel[:, :1]).all()
        rows = np.flatnonzero(mel[:, 0])
        assert (np.diff(rows) == 1).all()
        widths[len(mel)].add(len(rows))
    assert widths == {1: {0}, 4: {0}, 30: set(range(7)), 200: set(range(9))}


@pytest.mark.parametrize(("asked", "widest"), [(3, 3), (99, 10)])
def test_a_feature_mask_covers_the_deltas_and_spares_waveforms(asked, widest):
    found = hidden(feature_masks=1, feature_width=asked)
    assert not np.vstack(found["raw"]).any()
    for mel in found["mel"]:
        assert (mel == np.tile(mel[0, :10], 3)).all()
    assert {mel[0, :10].sum() for mel in found["mel"]} == set(range(widest + 1))


def test_spaced_masks_hide_the_same_share_of_short_and_long_utterances():
    found = hidden(time_spacing=40, time_width=4)["mel"]
    for length in (30, 200):
        share = np.mean([each for each in found if len(each) == length])
        assert share == pytest.approx(2 / 40, abs=0.015)


def test_a_warp_moves_a_tone_in_a_filterbank_and_its_deltas_alike():
    """Bin 30 of 40 is at 4,040 Hz, where a tenth less is 1.47 bins, and a tenth more 1.35."""
    settings = Epoch.of(experiment(spec_augment={"warp": 0.1}), 1, 2)
    streams = {kind: Features(type=kind, deltas=1, sample_rate=16000) for kind in ("fbank", "mfcc")}
    tone = torch.eye(40)[30].repeat(LENGTHS.sum(), 2)
    features = {name: tone.clone() for name in streams}
    augment.mask(features, streams, LENGTHS, settings, 1)
    assert torch.equal(features["mfcc"], tone)
    static, deltas = features["fbank"].chunk(2, 1)
    torch.testing.assert_close(static, deltas)
    moved = (static @ torch.arange(40.0) / static.sum(1) - 30).split(LENGTHS.tolist())
    assert all(each.max() - each.min() < 1e-4 for each in moved)
    firsts = [each[0].item() for each in moved]
    assert [min(firsts), max(firsts)] == pytest.approx([-1.47, 1.35], abs=0.05)


def test_masks_depend_on_the_place_in_the_run_alone():
    places = [(1, 1), (1, 1), (1, 2), (2, 1)]
    drawn = [np.vstack(hidden(*place, time_masks=2)["mel"]).tobytes() for place in places]
    assert drawn[0] == drawn[1]
    assert len(set(drawn)) == 3


@pytest.mark.parametrize("train", [{"label_smoothing": 1}, {"spec_augment": {"time_masks": -1}}])
def test_values_out_of_range_are_refused(train):
    with pytest.raises(WerflowError, match=f"train.{next(iter(train))}"):
        experiment(**train)


def test_a_chunk_seeds_the_generators_that_a_user_s_class_may_use():
    def drawn(chunk):
        loop.prepare(None, LENGTHS, Epoch.of(experiment(), 1, 2), chunk)
        return random.random(), np.random.random(), torch.rand(()).item()

    first, again, other = map(drawn, (1, 1, 2))
    assert first == again
    assert not set(first) & set(other)


def test_accumulated_batches_step_as_one_large_batch_does():
    encoder, options = {"batch_norm": False}, {"optimizer": "sgd", "lr": 0.1, "clip": 0.5}
    large = Toy(encoder=encoder, batch_size=33, **options)
    small = Toy(encoder=encoder, batch_size=8, accumulate=5, **options)
    start = [weight.clone() for weight in small.model.parameters()]
    assert (len(large.batches()), len(small.batches())) == (1, 5)
    large.train(), small.train()
    for first, ours, theirs in zip(
        start, small.model.parameters(), large.model.parameters(), strict=True
    ):
        assert not torch.equal(first, ours)
        torch.testing.assert_close(ours, theirs)
