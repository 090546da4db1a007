"""Pretrained encoders, small and with random weights, against transformers' own on the CPU."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from torch.nn import functional

from werflow.models.pretrained.encoder import StoredEncoder, write_encoder
from werflow.models.pretrained.wav2vec2 import OVERHANG
from werflow.tools.gpucheck.gradients import LIMITS
from werflow.tools.gpucheck.summary import CheckResult
from werflow.training.device import computing
from werflow_runtime.encoder_windows import RATE

SECONDS = 30  # all that Whisper's own model takes
LAYER = 2  # of three, since Whisper's own output for the last has a norm after it
SIZES = {"hidden_size": 48, "num_hidden_layers": 3, "num_attention_heads": 2}
FAMILIES: dict[str, tuple[Any, dict[str, Any]]] = {
    "wav2vec2": (transformers.Wav2Vec2FeatureExtractor, {"conv_dim": [16] * 7}),
    "whisper": (transformers.WhisperFeatureExtractor, {"decoder_layers": 0}),
}


@torch.no_grad()
def _their_states(family: str, samples: np.ndarray, folder: Path) -> np.ndarray:
    """The hidden states from transformers' own model, which is then saved in `folder`."""
    kind, options = FAMILIES[family]
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **SIZES, **options)
    model, extractor = transformers.AutoModel.from_config(config).eval(), kind()
    for part in (model, extractor):
        part.save_pretrained(folder)
    inputs = extractor(samples, sampling_rate=RATE, return_tensors="pt")[model.main_input_name]
    if family == "whisper":
        model = model.encoder
    else:
        inputs = functional.pad(inputs, (OVERHANG, OVERHANG))
    return model(inputs, output_hidden_states=True).hidden_states[LAYER][0].numpy()


def check_encoders(kind: str, threads: int) -> Iterator[CheckResult]:
    transformers.logging.disable_progress_bar()
    waveform = np.random.default_rng(0).normal(0, 0.1, (100 * SECONDS, RATE // 100)).astype("f")
    for family in FAMILIES:
        with tempfile.TemporaryDirectory() as name, computing(kind, threads) as device:
            wanted = _their_states(family, waveform.ravel(), folder := Path(name))
            write_encoder(folder, [LAYER], "fp32", folder / "cut")
            got, again = (StoredEncoder(folder / "cut", device)(waveform) for _ in range(2))
        error = float(np.linalg.norm(got - wanted) / np.linalg.norm(wanted))
        yield CheckResult.of_error(family, error, f"layer {LAYER}", LIMITS["fp32"])
        same = got.tobytes() == again.tobytes()
        yield CheckResult(f"{family} again", same, "the same bytes" if same else "other bytes")
