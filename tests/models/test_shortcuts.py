"""The MLP and the TDNN-F against their layers applied one by one, in the order of the textbook."""

import pytest
import torch
from torch.nn import functional

from werflow.models.layers import dropout

LENGTHS = [3, 6, 1, 6, 4]


def plain_mlp(net, x):
    for layer, rate in zip(net.layers, net.dropout, strict=True):
        x = dropout(layer(x).relu(), rate, net.training)
    return x


def with_neighbour(x, frames):
    def shifted(each):
        padded = functional.pad(each, (0, 0, abs(frames), abs(frames)))
        return padded[abs(frames) + frames :][: len(each)]

    return torch.cat([x, torch.cat(list(map(shifted, x.split(LENGTHS))))], 1) if frames else x


def plain_tdnnf(net, x):
    x = net.entry(x)
    for layer, rate in zip(net.layers, net.dropout, strict=True):
        narrow = with_neighbour(x, -layer.dilation) @ layer.narrow.weight.T
        out = layer.norm(layer.widen(with_neighbour(narrow, layer.dilation)).relu())
        out = dropout(out, rate, net.training)
        x = out + net.bypass * x if out.shape == x.shape else out
    return x


@pytest.mark.parametrize("training", [True, False], ids=["train", "eval"])
@pytest.mark.parametrize(
    ("options", "plain"),
    [
        ({"type": "mlp", "batch_norm": True, "layer_norm": [False, True, False]}, plain_mlp),
        ({"type": "tdnnf", "bottleneck": 4, "dilation": [2, 0, 1]}, plain_tdnnf),
    ],
)
def test_outputs_and_gradients_are_the_plain_ones(build, options, plain, training):
    model = build(options | {"size": [8, 8, 6], "dropout": [0.3, 0, 0.5]}).train(training)
    net = model.networks["net"].double()
    for parameter in net.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    x = torch.randn(sum(LENGTHS), 12, dtype=torch.double, requires_grad=True)
    direction, results = torch.randn(len(x), 6, dtype=torch.double), []
    for run in (lambda: net(x, LENGTHS), lambda: plain(net, x)):
        torch.manual_seed(1)
        out = run()
        results.append([out, *torch.autograd.grad(out, [x, *net.parameters()], direction)])
    torch.testing.assert_close(*results)
