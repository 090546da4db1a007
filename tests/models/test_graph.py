import re
import subprocess
import sys

import pytest
import torch

from werflow.common.errors import WerflowError
from werflow.config.model import ModelConfig
from werflow.models.graph import Model

HEAD = {"type": "mlp", "size": "N_out_pdf", "activation": "softmax"}
ENDING = ["loss_final = cost_nll(posteriors, pdf)", "err_final = cost_err(posteriors, pdf)"]
GRAPH = ["posteriors = compute(head, features)", *ENDING]
EVERYTHING = {
    "context": {"mfcc": [1, 0]},
    "networks": {
        "head": HEAD,
        "train": {"type": "mlp", "size": [6, "N_out_phone"], "activation": ["tanh", "softmax"]},
    },
    "graph": """
        both = concatenate(mfcc, fbank)  # 4 + 4
        total = sum(mfcc, fbank)
        product = mult(mfcc, fbank)
        mean = avg(total, product)
        moved = sum_constant(mean, -1.5)
        posteriors = compute(head, both)
        phones=compute(train,moved)

        senone_loss = cost_nll(posteriors, pdf)
        phone_loss = cost_nll(phones, phone)
        distance = mse(moved, fbank)
        weighted = mult_constant(distance, 1e-1)
        losses = sum(senone_loss, phone_loss)
        loss_final = sum(losses, weighted)
        err_final = cost_err(posteriors, pdf)
    """,
}


def configure(**changes):
    return ModelConfig.model_validate({"networks": {"head": HEAD}, "graph": GRAPH} | changes)


@pytest.fixture
def model():
    return Model(configure(**EVERYTHING), {"mfcc": 2, "fbank": 4}, {"pdf": 5, "phone": 3})


def test_config_knows_its_streams_and_round_trips():
    config = configure(**EVERYTHING)
    assert (config.feature_streams, config.label_streams) == (["fbank", "mfcc"], ["pdf", "phone"])
    assert not config.sequential
    assert ModelConfig.model_validate(config.model_dump(mode="json")) == config


def test_config_does_not_import_torch():
    code = "import sys, werflow.config.model, werflow.config.presets; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_all_ten_operations(model):
    a, b, pdf, phone = (
        torch.randn(9, 4),
        torch.randn(9, 4),
        torch.arange(9) % 5,
        torch.arange(9) % 3,
    )
    inputs = {"mfcc": a, "fbank": b, "pdf": pdf, "phone": phone}
    found = model(inputs, None, ["loss_final", "err_final"])
    moved = (a + b + a * b) / 2 - 1.5
    senones = model.networks["head"](torch.cat([a, b], dim=1), None)
    phones = model.networks["train"](moved, None)
    loss = -(senones[range(9), pdf] + phones[range(9), phone]).mean()
    expected = {
        "loss_final": loss + 0.1 * (moved - b).square().mean(),
        "err_final": (senones.argmax(1) != pdf).sum() / 9,
    }
    torch.testing.assert_close(found, expected)


def test_only_the_needed_nodes_run(model):
    model.networks["train"].register_forward_pre_hook(lambda *_: pytest.fail("it is not needed"))
    found = model({"mfcc": torch.randn(3, 4), "fbank": torch.randn(3, 4)}, None, ["posteriors"])
    assert {name: value.shape for name, value in found.items()} == {"posteriors": (3, 5)}


def test_a_network_on_two_lines_shares_its_weights():
    graph = ["a = compute(head, x)", "b = compute(head, y)", "posteriors = avg(a, b)", *ENDING]
    model = Model(configure(graph=graph), {"x": 3, "y": 3}, {"pdf": 5})
    x = torch.randn(2, 3)
    assert torch.equal(*model({"x": x, "y": x}, None, ["a", "b"]).values())
    with pytest.raises(WerflowError, match=r"line 2 .* gets 4 values per frame here, but 3"):
        Model(configure(graph=graph), {"x": 3, "y": 4}, {"pdf": 5})


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (
            ["posteriors compute(head, x)"],
            "line 1 (posteriors compute(head, x)): expected the form",
        ),
        (["posteriors = compte(head, x)"], "unknown operation 'compte'. Did you mean 'compute'?"),
        (["posteriors = compute(haed, x)"], "unknown network 'haed'. Did you mean 'head'?"),
        (["posteriors = compute(head)"], "compute takes 2 arguments (network, input), not 1"),
        (["posteriors = mult_constant(x, y)"], "expected a number, not 'y'"),
        (["posteriors = mult_constant(x, nan)"], "expected a number, not 'nan'"),
        (["posteriors = sum(x, 2)"], "expected the name of the input, not '2'"),
        ([GRAPH[0], GRAPH[0]], "'posteriors' is already defined on line 1"),
        (["x = sum(x, x)", GRAPH[0]], "'x' is read before line 1 defines it"),
        (["hidden = sum(x, x)", "posteriors = compute(head, hiden)"], "Did you mean 'hidden'?"),
        (["posteriors = compute(head, pdf)"], "'pdf' is a label stream"),
        (["pdf = sum(x, x)", GRAPH[0]], "'pdf' is also used as a label stream"),
        (["posteriors = sum(x, x)"], "no graph line computes network 'head'"),
    ],
)
def test_a_bad_graph_line_is_explained(lines, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        configure(graph=[*lines, *ENDING])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"graph": GRAPH[:2]}, "must define 'err_final'"),
        ({"outputs": {"posterior": {}}}, "no 'posterior'. Did you mean 'posteriors'?"),
        ({"context": {"feature": [1, 1]}}, "no feature stream 'feature'. Did you mean 'features'?"),
        ({"networks": {"head": {"type": "ligur"}}}, "Did you mean 'ligru'?"),
        ({"networks": {"head": {"size": 3}}}, "network 'head' has no type"),
        ({"networks": {"head": HEAD | {"size": "big"}}}, "a positive integer or N_out_LABEL"),
        ({"networks": {"head": HEAD | {"dropout": [0, 1]}}}, "a rate from 0 to below 1"),
        ({"networks": {"head": HEAD | {"size": []}}}, "size lists 0"),
        ({"networks": {"head": HEAD | {"layers": 3, "size": [4, 4]}}}, "layers is 3, size lists 2"),
    ],
)
def test_a_bad_section_is_explained(changes, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        configure(**changes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"networks": {"head": HEAD | {"size": 4}}}, "line 2 .* is 4 wide, but 'pdf' has 5 labels"),
        ({"networks": {"head": HEAD | {"size": "N_out_pdfs"}}}, "line 1 .* Did you mean 'pdf'"),
        ({"graph": ["y = sum(featurs, featurs)", *GRAPH]}, "line 1 .* Did you mean 'features'"),
        ({"graph": [*GRAPH, "y = mse(posteriors, features)"]}, "line 4 .* 5 wide .* 3 wide"),
        ({"graph": [*GRAPH, "y = sum(posteriors, features)"]}, "line 4 .* sum needs them alike"),
        ({"graph": [*GRAPH, "y = concatenate(features, loss_final)"]}, "line 4 .* per frame"),
        ({"graph": [*GRAPH[::2], "loss_final = avg(features, features)"]}, "line 3 .* one number"),
        ({"outputs": {"posteriors": {"priors": "phone"}}}, "an output: .* 'phone' has 2 labels"),
        ({"outputs": {"loss_final": {"priors": None}}}, "an output: .* one number per batch"),
    ],
)
def test_shape_errors_are_found_when_building(changes, message):
    with pytest.raises(WerflowError, match=message):
        Model(configure(**changes), {"features": 3}, {"pdf": 5, "phone": 2})


@pytest.mark.parametrize(
    ("network", "rates", "message"),
    [
        ("train", [0.1] * 3, "3 dropout rates for 2 layers"),
        ("train", [1.0], "from 0 to below 1"),
        ("haed", [0.1], "Did you mean 'head'"),
    ],
)
def test_bad_dropout_rates_are_refused(model, network, rates, message):
    with pytest.raises(WerflowError, match=message):
        model.set_dropout(network, rates)
