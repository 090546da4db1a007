"""A speech encoder, cut off above the last layer that is used, in a file of its own."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor, nn

from werflow.common import tensors
from werflow.common.files import read_json
from werflow.common.screen import Countdown
from werflow.kaldi.ark import Matrix
from werflow.models.precision import bound_onednn_caches, round_products, uses_bf16
from werflow.models.pretrained.architecture import cut_at
from werflow.models.pretrained.int8 import quantise
from werflow.models.pretrained.loading import configuration, layer_states, load_model
from werflow.models.pretrained.states import write_states
from werflow.models.pretrained.w2v_bert import W2vBert
from werflow.models.pretrained.wav2vec2 import Wav2Vec2
from werflow.models.pretrained.whisper import Whisper
from werflow_runtime.audio import Samples
from werflow_runtime.encoder_windows import HOP, framed, whole_frames, windows

SpeechEncoder = Wav2Vec2 | Whisper | W2vBert
"""Each makes its `inputs` from a window's samples in torch, so that ONNX has the same front end."""


def _family(config: Mapping[str, Any]) -> type[SpeechEncoder]:
    families: dict[str, type[SpeechEncoder]] = {"whisper": Whisper, "wav2vec2-bert": W2vBert}
    return families.get(config["model_type"], Wav2Vec2)


def write_encoder(
    folder: Path, layers: Sequence[int], precision: str, out: Path, adapter: Path | None = None
) -> None:
    """Write the encoder of the model in a folder, up to the last of `layers`, counted from 1."""
    config = read_json(folder / "config.json")
    config |= cut_at(config, max(layers))
    extractor, _ = transformers.FeatureExtractionMixin.get_feature_extractor_dict(folder)
    model = load_model(transformers.AutoModel, folder, config, adapter)
    network = _family(config)(model, extractor)
    header = {"config": config, "extractor": extractor, "layers": [*layers], "precision": precision}
    tensors.save(out, {key: value.numpy() for key, value in network.state_dict().items()}, header)


def read_network(path: Path) -> tuple[SpeechEncoder, tensors.Header]:
    arrays, header = tensors.load(path)
    with torch.device("meta"):
        model = transformers.AutoModel.from_config(
            configuration(header["config"]), dtype=torch.float32
        )
    network = _family(header["config"])(model, header["extractor"])
    network.load_state_dict({k: torch.from_numpy(v) for k, v in arrays.items()}, assign=True)
    return network.eval(), header


def write_top(encoder: Path, statistics: Path, network: str, stream: str, out: Path) -> None:
    """What an `encoder_top` network starts from: its layers, and their stream's normalisation."""
    whole, header = read_network(encoder)
    *_, below, last = layers = header["layers"]
    weights = nn.ModuleList(list(whole.layers)[below:last]).state_dict(prefix="layers.")
    arrays = {name: weight.numpy() for name, weight in weights.items()}
    moments = tensors.load(statistics, ("mean.", "std."))[0]
    arrays |= {k: moments[f"{k}.{stream}"].reshape(len(layers), -1)[-2:] for k in ("mean", "std")}
    tensors.save(out, {f"networks.{network}.{name}": array for name, array in arrays.items()}, {})


def keep_states(
    states: list[Tensor], layer: nn.Module, inputs: object, output: Tensor | tuple[Tensor, ...]
) -> None:
    """A hook that keeps a layer's output. As a method it would tie the encoder into a cycle."""
    states.append(layer_states(output))


class StoredEncoder:
    """An encoder read from its file. It takes utterances singly: padding shifts a group norm."""

    def __init__(self, path: Path, device: torch.device, precision: str | None = None) -> None:
        bound_onednn_caches()
        self._network, header = read_network(path)
        precision = precision or header["precision"]
        self._device = torch.device("cpu") if precision == "int8" else device
        self._bf16 = uses_bf16(precision, device)
        if precision == "int8":
            quantise(self._network)
        elif self._bf16:
            round_products(self._network)
        self._network.to(self._device)
        self._states: list[Tensor] = []
        for number in header["layers"]:
            self._network.layers[number - 1].register_forward_hook(
                partial(keep_states, self._states)
            )

    @torch.inference_mode()
    def _window(self, samples: Samples) -> Matrix:
        self._states.clear()
        inputs = self._network.inputs(torch.from_numpy(samples)).to(self._device)
        with torch.autocast(self._device.type, torch.bfloat16, enabled=self._bf16):
            self._network(inputs)
        return torch.cat(self._states, dim=2)[0].float().cpu().numpy()

    def __call__(self, waveform: Matrix) -> Matrix:
        """The layers' outputs side by side, with one row for every two of `framed`."""
        samples = whole_frames(waveform)
        parts = (self._window(samples[w.samples])[w.kept] for w in windows(len(samples) // HOP))
        return np.concatenate(list(parts))

    def write(
        self, target: Path, keys: Sequence[str], waveforms: Iterable[Samples], rate: int
    ) -> list[int]:
        """Store the utterances' states, and return how many frames of 10 ms each has."""
        frames, countdown = list[int](), Countdown("Encoding")

        def encoded() -> Iterator[tuple[str, Matrix]]:
            for key, samples in zip(keys, waveforms, strict=True):
                yield key, self(rows := framed(samples, rate))
                frames.append(len(rows))
                countdown(len(frames), len(keys))

        write_states(target, encoded())
        return frames
