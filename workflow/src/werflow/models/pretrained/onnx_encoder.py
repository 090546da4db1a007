"""A stored encoder in ONNX, with the feature extraction that comes before it."""

import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn

from werflow.common.errors import WerflowError
from werflow.models.onnx_graph import OPSET
from werflow.models.pretrained.encoder import SpeechEncoder, keep_states, read_network
from werflow_runtime.encoder_windows import RATE

MOST_WEIGHTS = 1_000_000_000  # converting holds them in fp32 several times over


class _FromSamples(nn.Module):
    """From one window's samples to the chosen layers' outputs, side by side."""

    def __init__(self, network: SpeechEncoder, layers: Sequence[int]) -> None:
        super().__init__()
        self.network, self._states = network, list[Tensor]()
        for module in network.modules():
            if isinstance(module, nn.Conv1d) and not nn.utils.parametrize.is_parametrized(module):
                module.__class__ = nn.Conv1d  # in place of the forms that are quicker in torch
        for number in layers:
            network.layers[number - 1].register_forward_hook(partial(keep_states, self._states))

    def forward(self, samples: Tensor) -> Tensor:
        self._states.clear()
        self.network(self.network.inputs(samples))
        return torch.cat(self._states, dim=2)[0]


def write_onnx_encoder(path: Path, target: Path) -> None:
    """The encoder that `write_encoder` stored, in fp32 and for any number of samples.

    From 2 GiB, which is more than an ONNX file holds, its weights lie in files beside `target`.
    """
    network, header = read_network(path)
    if sum(weight.numel() for weight in network.parameters()) > MOST_WEIGHTS:
        raise WerflowError("its encoder has over a billion weights")
    module, axes = _FromSamples(network, header["layers"]).eval(), {"samples": {0: "samples"}}
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            torch.onnx.export(
                module,
                (torch.zeros(RATE),),
                str(target),
                input_names=["samples"],
                output_names=["states"],
                dynamic_axes=axes | {"states": {0: "frames"}},
                opset_version=OPSET,
                dynamo=False,  # that exporter takes minutes, and another package
            )
    except (RuntimeError, TypeError, IndexError):
        raise WerflowError("torch cannot write its encoder in ONNX") from None
