"""Whisper's encoder, without the padding to 30 seconds that its own `forward` wants."""

from collections.abc import Mapping
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional

from werflow.models.pretrained.loading import layer_states
from werflow.models.pretrained.spectra import dft_filters

ENERGY_FLOOR = 1e-10
DECADES = 8  # of energy that are kept, down from the loudest


class Whisper(nn.Module):
    def __init__(self, model: Any, extractor: Mapping[str, Any]) -> None:
        super().__init__()
        self.model = model.encoder
        extract = transformers.WhisperFeatureExtractor.from_dict(dict(extractor))
        self.window, self.shift = extract.n_fft, extract.hop_length
        self.filters = dft_filters(torch.hann_window(self.window), self.window).float()[:, None]
        self.mel = torch.from_numpy(extract.mel_filters).float().T.repeat(1, 2)[:, :, None]

    @property
    def layers(self) -> nn.ModuleList:
        return self.model.layers

    def inputs(self, samples: Tensor) -> Tensor:
        """The log mel spectrogram, as (1, bins, frames)."""
        padded = functional.pad(samples[None, None], (self.window // 2,) * 2, "reflect")
        squares = functional.conv1d(padded, self.filters, stride=self.shift)[:, :, :-1].square()
        energies = functional.conv1d(squares, self.mel).clamp(min=ENERGY_FLOOR).log10()
        return (torch.maximum(energies, energies.max() - DECADES) + 4) / 4

    def forward(self, inputs: Tensor) -> None:
        model = self.model
        states = functional.gelu(model.conv2(functional.gelu(model.conv1(inputs)))).transpose(1, 2)
        states = states + model.embed_positions.weight[: states.shape[1]]
        for layer in self.layers:
            states = layer_states(layer(states, None))
