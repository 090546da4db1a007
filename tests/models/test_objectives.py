"""Frame rates, and the sequence objectives against finite differences and plain sums."""

import itertools
import math

import numpy as np
import pytest
import torch
from pydantic import ValidationError
from torch.nn import functional

from sequences import SUBSAMPLE, model_of, random_denominator, random_numerator
from werflow.config.model import ModelConfig
from werflow.hmm.targets import Targets
from werflow.kaldi.chain import frames_of
from werflow.models.graph import Model
from werflow.models.objectives.costs import CtcCosts, LfmmiCosts
from werflow.models.objectives.denominator import Denominators

PDFS, LENGTHS = 5, [4, 1, 6]
DEVICES = [
    "cpu",
    pytest.param(
        "cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
    ),
]
STRIDED = """\
from torch import nn

class Strided(nn.Module):
    def __init__(self, options, inp_dim):
        super().__init__()
        self.out_dim = inp_dim

    def forward(self, x):
        return x[::2]
"""


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def scores():
    return torch.randn(sum(LENGTHS), PDFS, dtype=torch.float64, requires_grad=True)


@pytest.fixture
def lfmmi(random):
    denominators = Denominators(random_denominator(random, PDFS))
    graphs = [random_numerator(random, PDFS, frames) for frames in LENGTHS]

    def costs(scores, members=range(3)):
        own = [graphs[n] for n in members], [LENGTHS[n] for n in members]
        return LfmmiCosts(denominators, scores, *own, frames=1)

    return costs


def built(described, width=2):
    return Model(ModelConfig(**described), {"features": width}, {"pdf": PDFS})


@pytest.mark.parametrize("device", DEVICES)
def test_lfmmi_s_gradient_agrees_with_finite_differences(lfmmi, scores, device):
    assert torch.autograd.gradcheck(lambda x: lfmmi(x.to(device)).loss(), scores)


def test_lfmmi_of_a_batch_is_the_sum_over_its_sequences(lfmmi, scores):
    alone = [lfmmi(part, [n]).loss() for n, part in enumerate(scores.split(LENGTHS))]
    torch.testing.assert_close(lfmmi(scores).loss(), sum(alone))


def test_lfmmi_stays_finite_for_extreme_scores(lfmmi, scores):
    loss = lfmmi((scores * 200).float()).loss()
    assert loss.isfinite()
    assert torch.autograd.grad(loss, scores)[0].isfinite().all()


def test_a_piece_s_cross_entropy_is_against_the_posteriors_of_all_its_paths(random):
    arcs = frames_of(random_numerator(random, PDFS, 6), 2, 3)
    scores, posteriors = torch.randn(3, PDFS, dtype=torch.float64), torch.zeros(3, PDFS).double()
    for path in itertools.product(*(arcs[arcs["frame"] == frame] for frame in (2, 3, 4))):
        if all(a["target"] == b["source"] for a, b in itertools.pairwise(path)):
            pdfs = [int(arc["pdf"]) for arc in path]
            cost = sum(float(arc["cost"]) for arc in path)
            posteriors[range(3), pdfs] += math.exp(scores[range(3), pdfs].sum() - cost)
    posteriors /= posteriors.sum(1, keepdim=True)
    costs = LfmmiCosts(Denominators(random_denominator(random, PDFS)), scores, [arcs], [3], 3)
    head = torch.randn_like(scores).log_softmax(1)
    for smoothing in (0, 0.2):
        expected = functional.cross_entropy(head, posteriors, label_smoothing=smoothing)
        torch.testing.assert_close(costs.beside("cost_nll", head, smoothing), expected)
    assert costs.beside("cost_err", posteriors, 0) == 0
    assert costs.beside("cost_err", -posteriors, 0) == 1


@pytest.mark.parametrize("device", DEVICES)
def test_ctc_is_torch_s_and_its_gradient_is_right_for_any_scores(scores, device):
    labels = [np.array(each, np.int32) for each in ([1, 1, 2], [], [3, 4])]  # one exact fit

    def loss(x):
        return CtcCosts(x.to(device), labels, LENGTHS, 1).loss()

    expected = sum(
        functional.ctc_loss(
            part.log_softmax(1), torch.tensor(own), (len(part),), (len(own),), reduction="sum"
        )
        for part, own in zip(scores.split(LENGTHS), labels, strict=True)
    )
    torch.testing.assert_close(loss(scores).cpu(), expected)
    assert torch.autograd.gradcheck(loss, scores)


def test_ctc_s_error_counts_labels_of_the_best_path():
    scores = functional.one_hot(torch.tensor([1, 1, 0, 1, 2, 0, 0, 0]), PDFS).float()
    labels = [np.array([1, 1, 3, 4]), np.array([], int)]
    error = CtcCosts(scores, labels, [6, 2], 8).beside("cost_err", scores, 0)
    assert error == pytest.approx(2 / 4 * 6 / 8)


@pytest.mark.parametrize(("frames", "fits"), [(9, False), (10, True)])
def test_ctc_needs_a_frame_for_each_label_and_between_repeats(frames, fits):
    targets = Targets("ctc", PDFS, 3, {"a": np.array([1, 1, 2], np.int32)})
    assert (targets.fitting("a", frames) is not None) == fits


def test_subsampling_keeps_the_middle_frames_of_each_utterance():
    model, x = built(model_of("cost_ctc"), 1), torch.arange(11.0)[:, None]
    slow = model({"features": x}, LENGTHS, ["slow"])["slow"]
    assert slow.flatten().tolist() == [1, 3, 4, 6, 9]
    assert model.output_lengths("scores", LENGTHS) == [2, 1, 2]
    assert (model.config.subsampling, model.config.dev_metric) == (3, "error")


def test_jitter_shifts_whole_utterances_and_only_in_training():
    model = built(model_of("cost_ctc", subsample={"type": "subsample"}), 1)

    def kept():
        inputs = {"features": torch.arange(6.0)[:, None]}
        return tuple(model(inputs, [6], ["slow"])["slow"].flatten().tolist())

    assert {kept() for _ in range(40)} == {(0, 3), (1, 4), (2, 5)}
    model.eval()
    assert {kept() for _ in range(10)} == {(1, 4)}


@pytest.mark.parametrize("training", [True, False])
def test_a_user_s_class_may_lower_the_rate(tmp_path, training):
    (library := tmp_path / "strided.py").write_text(STRIDED)
    own = {"type": "custom", "library": str(library), "class": "Strided", "sequential": True}
    model = built(model_of("cost_ctc", subsample=own | {"subsampling": 2}), 1).train(training)
    slow = model({"features": torch.arange(11.0)[:, None]}, LENGTHS, ["slow"])["slow"]
    assert slow.flatten().tolist() == [0, 2, 4, 5, 7, 9]


def test_l2_is_half_the_squares_of_a_frame():
    model = built(model_of("cost_ctc", ["l2 = cost_l2(features, 0.1)"]))
    cost = model({"features": torch.tensor([[1.0, 2], [3, 4]])}, [2], ["l2"])["l2"]
    assert cost == pytest.approx(0.1 * 30 / 2 / 2)


@pytest.mark.parametrize(
    ("described", "said"),
    [
        (model_of("cost_nll"), "line 3 .* gets 'scores' every 30 ms and 'pdf' every 10 ms"),
        (model_of("cost_ctc", ["x = concatenate(slow, features)"]), "needs one frame rate"),
        (model_of("cost_ctc", ["x = cost_nll(scores, pdf)"]), "only cost_err may read"),
        (model_of("cost_lfmmi", ["x = cost_ctc(scores, pdf)"]), "only cost_err and cost_nll"),
        (model_of("cost_lfmmi", ["x = cost_nll(scores, phone)"]), "no other label stream"),
        (model_of("cost_lfmmi") | {"outputs": {"scores": {}}}, "`priors: null`"),
        (
            model_of("cost_ctc", ["x = compute(again, scores)"], again=SUBSAMPLE)
            | {"outputs": {"x": {"priors": None}}},
            "'x' has a frame every 90 ms, but the labels have one every 30 ms",
        ),
    ],
)
def test_a_graph_that_mixes_rates_or_objectives_is_refused(described, said):
    with pytest.raises(ValidationError, match=said):
        ModelConfig(**described)
