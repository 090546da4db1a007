"""Each hand-written cell against its equations, one utterance and one step at a time."""

import pytest
import torch
from torch.nn import functional

LENGTHS = [3, 6, 1, 6, 4]
ACTIVATIONS = {
    "relu": torch.relu,
    "tanh": torch.tanh,
    "sigmoid": torch.sigmoid,
    "leaky_relu": lambda x: functional.leaky_relu(x, 0.2),
    "elu": functional.elu,
    "selu": functional.selu,
    "hardtanh": functional.hardtanh,
    "linear": lambda x: x,
}


def rnn(w, u, h, memory, act, mask):
    return act(w[0] + u[0] @ h) * mask, None


def ligru(w, u, h, memory, act, mask):
    z = torch.sigmoid(w[0] + u[0] @ h)
    return z * h + (1 - z) * act(w[1] + u[1] @ h) * mask, None


def minimal_gru(w, u, h, memory, act, mask):
    z = torch.sigmoid(w[0] + u[0] @ h)
    return z * h + (1 - z) * act(w[1] + u[1] @ (z * h)) * mask, None


def gru(w, u, h, memory, act, mask):
    r, z = torch.sigmoid(w[0] + u[0] @ h), torch.sigmoid(w[1] + u[1] @ h)
    return z * h + (1 - z) * act(w[2] + u[2] @ (r * h)) * mask, None


def lstm(w, u, h, memory, act, mask):
    o, f, i = (torch.sigmoid(w[gate] + u[gate] @ h) for gate in range(3))
    memory = f * memory + i * act(w[3] + u[3] @ h) * mask
    return o * act(memory), memory


STEPS = {cell.__name__: cell for cell in (rnn, ligru, minimal_gru, gru, lstm)}
STEPS |= {"qlstm": lstm, "fusion_rnn": ligru}


def plain_sequence(step, layer, frames, act, mask):
    size = len(mask)
    h = memory = frames.new_zeros(size)
    states, u = [], layer.recurrent.weight.split(size)
    for frame in frames:
        h, memory = step(frame.split(size), u, h, memory, act, mask)
        h = h if layer.layer_norm is None else layer.layer_norm(h)
        states.append(h)
    return torch.stack(states)


def plain_stack(net, x, masks):
    step = STEPS[net.options.type]
    longest_first = sorted(range(len(LENGTHS)), key=lambda utterance: -LENGTHS[utterance])
    for layer, name, mask in zip(net.layers, net.activations, masks, strict=True):
        projected, act, outputs = layer.projection(x), ACTIVATIONS[name], []
        projected = projected if layer.batch_norm is None else layer.batch_norm(projected)
        for utterance, frames in enumerate(projected.split(LENGTHS)):
            row = net.directions * longest_first.index(utterance)
            both = [plain_sequence(step, layer, frames, act, mask[row])]
            if net.options.bidirectional:
                both.append(plain_sequence(step, layer, frames.flip(0), act, mask[row + 1]).flip(0))
            outputs.append(torch.cat(both, dim=1))
        x = torch.cat(outputs)
    return x


def prepared(model, width=12):
    net = model.networks["net"].double()
    for parameter in net.parameters():  # gains of 1 and biases of 0 would hide mistakes
        parameter.data += 0.1 * torch.randn_like(parameter)
    return net, torch.randn(sum(LENGTHS), width, dtype=torch.double, requires_grad=True)


def assert_same_with_gradients(fast, plain, leaves):
    torch.testing.assert_close(fast, plain)
    direction = torch.randn_like(fast)
    found, expected = (torch.autograd.grad(out, leaves, direction) for out in (fast, plain))
    torch.testing.assert_close(found, expected)


def check_stack(model, training):
    net, x = prepared(model.train(training))
    draw, masks = net.mask, []

    def recording(layer, rate, shape):
        mask = draw(layer, rate, shape)
        masks.append(torch.ones(shape) if mask is None else mask)
        return mask

    net.mask = recording
    fast = net(x, LENGTHS)
    assert_same_with_gradients(fast, plain_stack(net, x, masks), [x, *net.parameters()])


@pytest.mark.parametrize("training", [True, False], ids=["train", "eval"])
@pytest.mark.parametrize(
    "options",
    [
        {"batch_norm": False},
        {"bidirectional": True, "batch_norm": True, "dropout": 0.3},
        {"bidirectional": True, "layer_norm": [True, False], "dropout": [0.2, 0]},
    ],
    ids=["plain", "batch_norm", "layer_norm"],
)
@pytest.mark.parametrize("kind", STEPS)
def test_cell_matches_its_equations(build, kind, options, training):
    check_stack(build({"type": kind, "size": [8, 4], "bidirectional": False} | options), training)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("kind", ["ligru", "lstm"])
def test_every_activation_has_the_right_derivative(build, kind, activation):
    check_stack(build({"type": kind, "size": 6, "activation": activation}), training=True)


def plain_sru_direction(layer, gates, highway, units):
    (vf, vr), (bf, br) = layer.peephole[:, units], layer.bias[:, units]
    memory, states = torch.zeros_like(vf), []
    for gate, skipped in zip(gates[:, :, units], highway[:, units], strict=True):
        f, r = torch.sigmoid(gate[0] + vf * memory + bf), torch.sigmoid(gate[2] + vr * memory + br)
        memory = f * memory + (1 - f) * gate[1]
        states.append(r * ACTIVATIONS[layer.activation](memory) + (1 - r) * skipped)
    return torch.stack(states)


def plain_sru_layer(layer, x):
    inner, weight = x if layer.norm is None else layer.norm(x), layer.weight
    inner = inner if layer.bottleneck is None else inner @ layer.bottleneck.T
    if layer.gain is not None:
        weight = layer.gain * weight / weight.norm(dim=2, keepdim=True)
    gates = torch.einsum("td,gud->tgu", inner, weight)
    highway = gates[:, 3] if len(weight) == 4 else x * layer.highway_scale
    highway = highway if layer.options.skip else torch.zeros_like(gates[:, 0])
    size = layer.options.size
    both = [plain_sru_direction(layer, gates, highway, slice(size))]
    if layer.options.bidirectional:
        units = slice(size, None)
        both.append(plain_sru_direction(layer, gates.flip(0), highway.flip(0), units).flip(0))
    return torch.cat(both, dim=1)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"bidirectional": True, "projection": 3, "highway_bias": -1, "activation": "tanh"},
        {"bidirectional": True, "skip": False, "weight_norm": True, "layer_norm": True},
    ],
)
def test_sru_matches_its_equations(build, options):
    net, x = prepared(build({"type": "sru", "layers": 2, "size": 5} | options))
    utterances = x.split(LENGTHS)
    for layer in net.layers:
        utterances = [plain_sru_layer(layer, frames) for frames in utterances]
    assert_same_with_gradients(net(x, LENGTHS), torch.cat(utterances), [x, *net.parameters()])


@pytest.mark.parametrize("kind", ["rnn_cudnn", "lstm_cudnn", "gru_cudnn"])
def test_cudnn_kinds_match_torch_on_each_utterance(build, kind):
    net, x = prepared(build({"type": kind, "size": 5, "bidirectional": True}))
    reference = getattr(torch.nn, kind.split("_")[0].upper())(12, 5, bidirectional=True)
    weights = dict(net.forwards[0].named_parameters())
    weights |= {f"{name}_reverse": each for name, each in net.backwards[0].named_parameters()}
    plain = [torch.func.functional_call(reference, weights, each)[0] for each in x.split(LENGTHS)]
    assert_same_with_gradients(net(x, LENGTHS), torch.cat(plain), [x, *net.parameters()])


def test_dropout_mask_is_per_sequence_and_unscaled(build):
    options = {"type": "rnn", "size": 400, "activation": "sigmoid", "dropout": 0.25}
    out = build(options).networks["net"](torch.randn(10, 12), [5, 5]).view(2, 5, 400)
    dropped = out == 0
    assert (dropped == dropped[:, :1]).all()
    assert (dropped[0] != dropped[1]).any()
    assert dropped.float().mean() == pytest.approx(0.25, abs=0.05)
    assert out.max() < 1


def test_evaluation_scales_by_the_rate_that_training_last_used(build):
    options = {"type": "rnn", "size": 4, "batch_norm": False}
    trained, x = build(options), torch.randn(1, 12)
    unscaled = trained.eval().networks["net"](x, [1])
    trained.set_dropout("net", [0.75])
    trained.train().networks["net"](x, [1])
    rebuilt = build(options, initialise=False).eval()
    rebuilt.load_state_dict(trained.state_dict())
    assert unscaled.any()
    torch.testing.assert_close(rebuilt.networks["net"](x, [1]), unscaled / 4)


def test_quaternion_weights_make_hamilton_products(build):
    linear = build({"type": "qlstm", "size": 4}, width=4).networks["net"].layers[0].projection
    linear.parts.data[:, 2, 0, 0] = torch.tensor([1.0, 2, 3, 4])
    product = linear(torch.tensor([[5.0, 6, 7, 8]]))[0, 8:12]
    assert product.tolist() == [-60, 12, 30, 24]


@pytest.mark.parametrize(
    ("init", "square"), [("quaternion", 2 / 80), ("unitary", 1), ("random", 4 / 3 / 160)]
)
def test_quaternion_weights_start_at_their_scale(build, init, square):
    layer = build({"type": "qlstm", "size": 160, "init": init}).networks["net"].layers[0]
    assert layer.recurrent.parts.square().sum(0).mean().item() == pytest.approx(square, rel=0.05)


@pytest.mark.parametrize(("reduce", "scale"), [("sum", 1), ("mean", 1 / 3)])
def test_fusion_shares_weights_among_microphones(build, reduce, scale):
    options = {"size": [9, 7], "microphones": 3, "fusion_size": 15, "fusion_reduce": reduce}
    net, x = build({"type": "fusion_rnn"} | options).networks["net"], torch.randn(6, 12)
    fusion = net.layers[0].projection
    channels = [functional.leaky_relu(fusion.linear(each), 0.25) for each in x.chunk(3, dim=1)]
    torch.testing.assert_close(fusion(x), scale * sum(channels))
    assert net.sizes == [5, 7]
