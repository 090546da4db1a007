"""A network in ONNX gives torch's scores, for every number of frames."""

import numpy as np
import pytest
import torch

from werflow.common.errors import WerflowError
from werflow.config.model import ModelConfig
from werflow.export.portable import onnx_model
from werflow.models.activations import POINTWISE
from werflow.training.acoustic import Acoustic
from werflow.training.header import ModelHeader
from werflow.training.inference import scores
from werflow_runtime.manifest import FrontEndSettings, NetworkSettings, Stages
from werflow_runtime.network import OnnxNetwork
from werflow_runtime.settings import Features

NORMS = dict.fromkeys(("layer_norm", "batch_norm", "input_layer_norm", "input_batch_norm"), True)
BODIES = {
    **{name: {"type": "mlp", "size": [9, 7], "activation": name, **NORMS} for name in POINTWISE},
    "tdnnf": {"type": "tdnnf", "size": [8, 8, 6], "bottleneck": 4, "dilation": [1, 0, 3]},
    "mix": {"type": "mix", "parts": 3},
    "cnn in time": {
        "type": "frequency_cnn",
        "frames": 4,
        "size": [3, 5],
        "span": [3, 5],
        "pad": True,
    },
    "cnn": {"type": "frequency_cnn", "frames": 4, "size": [3, 5], "kernel": [4, 2], "stride": 2},
}


def acoustic_with(body, factor):
    networks = {
        "slow": {"type": "subsample", "factor": factor},
        "body": body,
        "head": {"type": "mlp", "size": "N_out_pdf", "activation": "softmax"},
    }
    graph = """few = compute(slow, features); a = compute(body, few); b = mult_constant(a, 3)
        c = sum_constant(b, 1); d = mult(a, c); e = avg(d, b); f = sum(e, a)
        g = concatenate(f, few)
        out = compute(head, g); loss_final = cost_ctc(out, pdf); err_final = cost_err(out, pdf)"""
    config = ModelConfig.model_validate(
        {
            "context": {"features": [2, 1]},
            "networks": networks,
            "graph": [line.strip() for line in graph.replace(";", "\n").splitlines()],
            "outputs": {"out": {"priors": "pdf"}},
        }
    )
    random = np.random.default_rng(0)
    statistics = {
        name: 1 + random.random(12, np.float32) for name in ("mean.features", "std.features")
    }
    header = ModelHeader(model=config, dims={"features": 12}, sizes={"pdf": 5}, features={})
    acoustic = Acoustic.create(header, statistics | {"counts.pdf": np.arange(1.0, 6)})
    for tensor in acoustic.model.state_dict().values():
        tensor += torch.from_numpy(random.random(tensor.shape, np.float32)) / 4
    return acoustic


@pytest.mark.parametrize(("body", "factor"), [*((name, 2) for name in BODIES), ("tdnnf", 3)])
def test_it_gives_torch_s_scores(body, factor, tmp_path):
    acoustic = acoustic_with(BODIES[body], factor)
    (tmp_path / "model.onnx").write_bytes(onnx_model(acoustic, "out").SerializeToString())
    stages = Stages.model_construct(
        front_ends={"features": FrontEndSettings(features=Features(type="waveform"))},
        network=NetworkSettings(output="out", frame_shift=0.02, rounded=False),
    )
    network = OnnxNetwork(tmp_path / "model.onnx", stages)
    for frames in (1, 2, 3, 4, 5, 40, 41):
        table = np.zeros(frames, acoustic.row)
        table["features"] = np.random.default_rng(frames).normal(size=(frames, 12))
        (actual,) = network([{"features": table["features"]}])
        (expected,) = scores(acoustic, table, [frames], "out")
        np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-2)


def test_another_type_of_network_is_named():
    with pytest.raises(WerflowError, match="'body' is of type lstm"):
        onnx_model(acoustic_with({"type": "lstm", "size": 4, "layers": 1}, 2), "out")
