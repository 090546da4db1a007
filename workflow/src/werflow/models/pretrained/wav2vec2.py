"""The encoder of wav2vec 2.0, HuBERT, WavLM, XLS-R, MMS or data2vec, which reads the samples."""

from collections.abc import Mapping
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional

from werflow.models.pretrained.int8 import window_rows

OVERHANG = 40  # samples on each side: a frame hears 400
VARIANCE_FLOOR = 1e-7


class _FirstConvolution(nn.Conv1d):
    """The convolution of the samples, as a product: many times faster than torch's own."""

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):  # samples need more than bf16's 8 bits
            out = self.weight[:, 0] @ x[0, 0].unfold(0, *self.kernel_size, *self.stride).T
        return (out if self.bias is None else out.add_(self.bias[:, None]))[None]


class _StridedConvolution(nn.Conv1d):
    """A later convolution of the feature extractor, as one product with its windows."""

    def forward(self, x: Tensor) -> Tensor:
        rows = window_rows(x.to(self.weight.dtype).mT, self.kernel_size[0], self.stride[0])
        return functional.linear(rows, self.weight.mT.flatten(1), self.bias).mT


class Wav2Vec2(nn.Module):
    def __init__(self, model: Any, extractor: Mapping[str, Any]) -> None:
        super().__init__()
        self.model = model
        for number, layer in enumerate(model.feature_extractor.conv_layers):
            layer.conv.__class__ = _StridedConvolution if number else _FirstConvolution
        extract = transformers.Wav2Vec2FeatureExtractor.from_dict(dict(extractor))
        self.normalises = extract.do_normalize

    @property
    def layers(self) -> nn.ModuleList:
        return self.model.encoder.layers

    def inputs(self, samples: Tensor) -> Tensor:
        if self.normalises:
            samples = samples - samples.mean()
            samples = samples / (samples.square().mean() + VARIANCE_FLOOR).sqrt()
        return functional.pad(samples[None], (OVERHANG, OVERHANG))

    def forward(self, inputs: Tensor) -> None:
        self.model(inputs)
