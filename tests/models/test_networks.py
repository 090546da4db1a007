"""What every network promises, and what is particular to the convolutional ones."""

import pytest
import safetensors.torch
import torch

from werflow.common.errors import WerflowError
from werflow.config.model import ModelConfig
from werflow.config.networks import NETWORK_TYPES
from werflow.config.presets.frames import FRAME_PRESETS
from werflow.config.presets.speech import TrainingSpeech
from werflow.models.graph import Model
from werflow.models.layers import dropout

LENGTHS = [4, 9, 1, 7]
STACK = {"size": 8, "layers": 2, "dropout": 0.2}
NORMS = {"batch_norm": True, "layer_norm": [True, False]}
NORMS |= {"input_batch_norm": True, "input_layer_norm": True}
CELLS = ["rnn", "lstm", "gru", "ligru", "minimal_gru", "qlstm"]
OPTIONS = {
    "mlp": STACK | NORMS,
    **{kind: STACK | NORMS | {"bidirectional": True} for kind in CELLS},
    **{f"{kind}_cudnn": STACK | {"bidirectional": True} for kind in CELLS[:3]},
    "fusion_rnn": STACK | {"microphones": 3},
    "sru": STACK | {"bidirectional": True, "input_dropout": 0.1, "weight_norm": True},
    "cnn": STACK | NORMS | {"kernel": [3, 2], "pool": [2, 1]},
    "sincnet": STACK | NORMS | {"kernel": [4, 2], "stride": [2, 1]},
    "frequency_cnn": STACK | {"frames": 2, "kernel": [3, 2], "stride": [1, 2], "span": [1, 3]},
    "tdnnf": STACK | {"layers": 3, "size": [8, 8, 6], "bottleneck": 4, "dilation": [1, 0, 5]},
    "conformer": STACK | {"heads": 2, "kernel": [5, 4]},
    "log_mel": {"filters": 2, "window": 8, "shift": 3},
    "mix": {"parts": 3},
    "channel_average": {"weights": [1, 2, 1]},
}
WEIGHTED = [kind for kind in OPTIONS if "size" in OPTIONS[kind]]


def run(model, x, lengths=LENGTHS):
    return model({"features": x}, lengths, ["out"])["out"]


@pytest.fixture
def x():
    return torch.randn(sum(LENGTHS), 12)


@pytest.fixture
def model(build, kind):
    return build({"type": kind} | OPTIONS[kind])


def test_every_kind_is_covered_here():
    assert {*OPTIONS, "custom", "subsample", "encoder_top"} == set(NETWORK_TYPES)


@pytest.mark.parametrize("kind", OPTIONS)
def test_output_does_not_depend_on_the_batch(model, x):
    run(model, x)
    alone = [run(model.eval(), each, [len(each)]) for each in x.split(LENGTHS)]
    together = run(model, x)
    assert together.shape == (len(x), model.widths["out"])
    torch.testing.assert_close(together, torch.cat(alone), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("kind", OPTIONS)
def test_only_sequential_networks_see_other_frames(model, x):
    gradient = torch.autograd.grad(run(model.eval(), x.requires_grad_())[8].square().sum(), x)[0]
    seen = gradient.any(dim=1).nonzero().flatten().tolist()
    assert set(seen) <= set(range(4, 13))
    assert (min(seen) < 8 < max(seen)) if model.config.sequential else (seen == [8])


@pytest.mark.parametrize("kind", WEIGHTED)
def test_every_weight_gets_a_gradient(model, x):
    out = run(model, x)
    out.backward(torch.randn_like(out))
    assert [name for name, weight in model.named_parameters() if not weight.grad.any()] == []


@pytest.mark.parametrize("kind", WEIGHTED)
def test_a_single_frame_trains(model, x):
    run(model, x[:1], [1]).square().sum().backward()
    gradients = [weight.grad for weight in model.parameters()]
    assert all(each.isfinite().all() for each in [*gradients, *model.state_dict().values()])


@pytest.mark.parametrize("kind", WEIGHTED)
def test_a_checkpoint_and_a_seed_are_all_the_state(build, kind, model, x):
    run(model, x)
    generator = torch.get_rng_state()
    rebuilt = build({"type": kind} | OPTIONS[kind], initialise=False)
    assert torch.equal(generator, torch.get_rng_state())
    rebuilt.load_state_dict(safetensors.torch.load(safetensors.torch.save(model.state_dict())))
    for training in (True, False):
        torch.manual_seed(1)
        expected = run(model.train(training), x)
        torch.manual_seed(1)
        assert torch.equal(run(rebuilt.train(training), x), expected)


@pytest.mark.parametrize("kind", WEIGHTED)
def test_initialising_fills_every_weight(build, kind):
    torch.use_deterministic_algorithms(True)  # which fills empty tensors with NaN
    try:
        model = build({"type": kind} | OPTIONS[kind])
    finally:
        torch.use_deterministic_algorithms(False)
    assert all(weight.isfinite().all() for weight in model.parameters())


@pytest.mark.parametrize("kind", WEIGHTED)
def test_dropout_can_be_set(build, kind, x):
    options = {key: value for key, value in OPTIONS[kind].items() if "dropout" not in key}
    model = build({"type": kind} | options).requires_grad_(False)
    assert torch.equal(run(model, x), run(model, x))
    model.set_dropout("net", [0.5])
    assert not torch.equal(run(model, x), run(model, x))


@pytest.mark.parametrize("kind", OPTIONS)
def test_no_step_reads_a_value_back_from_its_device(model, kind):
    """Tensors on the meta device have no values, and refuse to mix with the CPU's."""
    x = torch.empty(sum(LENGTHS), 12, device="meta", requires_grad=True)
    run(model.to("meta"), x).sum().backward()
    assert x.grad.shape == x.shape


@pytest.mark.parametrize("kind", [kind for kind in WEIGHTED if "cudnn" not in kind])
def test_autocast_stays_near_full_precision(model, x):
    expected = run(model.eval(), x)
    with torch.autocast("cpu", torch.bfloat16):
        found = run(model, x)
    found.sum().backward()
    assert (found - expected).norm() < 0.1 * expected.norm()


@pytest.mark.parametrize("name", FRAME_PRESETS)
@pytest.mark.parametrize("rate", [8000, 16000])
def test_presets_build_for_any_features(name, rate):
    preset = FRAME_PRESETS[name](TrainingSpeech())
    config = ModelConfig.model_validate(preset["model"])
    assert ModelConfig.model_validate(config.model_dump(mode="json")) == config
    raw = preset.get("features", {}).get("type") == "waveform"
    width = rate // 100 if raw else {8000: 13, 16000: 120}[rate]
    model = Model(config, {"features": width}, {"pdf": 7})
    x = torch.randn(6, model.widths["features"])
    posteriors = model({"features": x}, [2, 4], ["posteriors"])["posteriors"]
    torch.testing.assert_close(posteriors.exp().sum(1), torch.ones(6))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"type": "cnn", "size": 2, "kernel": [5, 4], "pool": 2}, "layer 2 gets 4 positions"),
        ({"type": "qlstm", "size": 6}, "multiples of 4"),
        ({"type": "fusion_rnn", "size": 4, "microphones": 5}, "do not split into 5 channels"),
        ({"type": "channel_average", "weights": [1] * 5}, "do not split into 5 channels"),
        ({"type": "log_mel"}, "12 samples, fewer than the window of 400"),
    ],
)
def test_an_input_that_does_not_fit_names_its_line(build, options, message):
    with pytest.raises(WerflowError, match=rf"graph line 1 \(out = compute.*{message}"):
        build(options)


def test_mlp_weights_start_small(build):
    linear = build({"type": "mlp", "size": 88}).networks["net"].layers[0][0]
    assert linear.weight.abs().max().item() == pytest.approx(0.01, rel=0.02)
    assert not linear.bias.any()


def test_sinc_filters_pass_their_own_band(build):
    model = build({"type": "sincnet", "size": 10, "kernel": 251}, width=400)
    sinc = model.networks["net"].layers[0][0]
    response = torch.fft.rfft(sinc.filters().detach(), 16000).abs()
    lows = 16000 * sinc.low.flatten() + 50
    highs = lows + 16000 * sinc.band.flatten() + 50
    for gains, low, high in zip(response, lows.int(), highs.int(), strict=True):
        assert gains[low:high].square().sum() > 0.9 * gains.square().sum()
    assert highs[-1].item() == pytest.approx(8000, abs=1)


def test_log_mel_finds_a_tone_and_its_level(build):
    model = build({"type": "log_mel", "filters": 40}, width=480)
    tone = torch.sin(2 * torch.pi * 955 / 16000 * torch.arange(480))
    quiet, loud = run(model, torch.stack([tone, 10 * tone]), None)
    assert quiet.argmax() == 13  # centred on 14/41 of 2,840 mel, which is 955 Hz
    assert (loud - quiet)[13].item() == pytest.approx(2)


def test_channel_average_scales_its_weights(build):
    model = build({"type": "channel_average", "weights": [3, 1]}, width=4)
    assert run(model, torch.tensor([[4.0, 8, 0, 4]]), None).tolist() == [[3, 7]]


def test_training_makes_a_tdnnf_bottleneck_semi_orthogonal(build, x):
    model = build({"type": "tdnnf", "size": 16, "bottleneck": 6})
    weight = model.networks["net"].layers[0].narrow.weight.data.normal_()
    for _ in range(20):
        run(model, x)
    gram = weight @ weight.T
    torch.testing.assert_close(gram / gram[0, 0], torch.eye(6), atol=1e-3, rtol=0)


@pytest.mark.parametrize("rate", [0.05, 0.5, 0.9])
def test_dropout_drops_its_rate_everywhere_and_keeps_the_mean(rate):
    out = dropout(torch.ones(20001, 7), rate, training=True)
    assert (out == 0).float().mean(0).tolist() == pytest.approx([rate] * 7, abs=0.015)
    assert out.mean().item() == pytest.approx(1, abs=0.03)


def test_a_frequency_cnn_is_a_convolution_with_a_channel_for_each_frame(build, x):
    options = {"type": "frequency_cnn", "frames": 2, "size": 5, "kernel": 3, "stride": 2}
    model = build(options).eval()
    (weight,) = (each for each in model.parameters() if each.dim() == 2)
    expected = torch.conv1d(x.view(-1, 2, 6), weight.view(5, 3, 2).mT, stride=2).relu()
    torch.testing.assert_close(run(model, x), expected.mT.flatten(1), atol=1e-4, rtol=1e-4)
    with pytest.raises(WerflowError, match="layer 1 gets 6 positions, too few for kernel 7"):
        build(options | {"kernel": 7})
