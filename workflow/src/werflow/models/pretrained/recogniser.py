"""A published recogniser's own transcripts: greedy, and with no lexicon or LM of ours."""

from collections.abc import Callable
from pathlib import Path

import torch
import transformers
from torch.nn import functional

from werflow.common.files import read_json
from werflow.models.pretrained.adapters import adapter_code
from werflow.models.pretrained.languages import matching_codes
from werflow.models.pretrained.loading import configuration, load_model
from werflow.models.pretrained.wav2vec2 import OVERHANG
from werflow_runtime.audio import Samples
from werflow_runtime.encoder_windows import HOP, RATE, WINDOW_FRAMES, windows

Recogniser = Callable[[Samples], str]
"""From an utterance's samples, as `whole_frames` gives them, to its transcript."""


def _ctc(folder: Path, device: torch.device, adapter: Path | None) -> Recogniser:
    config = read_json(folder / "config.json")
    model = load_model(transformers.AutoModelForCTC, folder, config, adapter)
    extract = transformers.Wav2Vec2FeatureExtractor.from_pretrained(folder)
    tokenizer = transformers.Wav2Vec2CTCTokenizer.from_pretrained(folder)
    if adapter:
        tokenizer.set_target_lang(adapter_code(adapter))
    model.to(device)

    def labels(samples: Samples) -> list[int]:
        inputs = extract(samples, sampling_rate=RATE, return_tensors="pt").input_values
        logits = model(functional.pad(inputs, (OVERHANG, OVERHANG)).to(device)).logits
        return logits[0].argmax(1).tolist()

    def recognise(samples: Samples) -> str:
        parts = (labels(samples[w.samples])[w.kept] for w in windows(len(samples) // HOP))
        return tokenizer.decode([label for part in parts for label in part])

    return recognise


def _whisper(folder: Path, device: torch.device, language: str | None) -> Recogniser:
    config = read_json(folder / "config.json")
    model = load_model(transformers.AutoModelForSpeechSeq2Seq, folder, config).to(device)
    extract = transformers.WhisperFeatureExtractor.from_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(
        folder, config=configuration(config), trust_remote_code=False
    )
    tokens = getattr(model.generation_config, "lang_to_id", None) or ()
    codes = matching_codes(language, [token.strip("<|>") for token in tokens]) if language else []
    task = {"language": f"<|{codes[0]}|>", "task": "transcribe"} if codes else {}

    def recognise(samples: Samples) -> str:
        long = len(samples) > WINDOW_FRAMES * HOP  # then Whisper moves on by its own timestamps
        inputs = extract(
            samples,
            sampling_rate=RATE,
            truncation=False,
            padding="longest" if long else "max_length",
            return_tensors="pt",
        ).input_features
        (ids,) = model.generate(inputs.to(device), return_timestamps=long, **task)
        return tokenizer.decode(ids, skip_special_tokens=True)

    return recognise


def load_recogniser(
    folder: Path, device: torch.device, language: str | None, adapter: Path | None = None
) -> Recogniser:
    """The model in a folder. Whisper is told the language if it knows it, and else guesses."""
    whisper = read_json(folder / "config.json")["model_type"] == "whisper"
    recognise = _whisper(folder, device, language) if whisper else _ctc(folder, device, adapter)
    return torch.inference_mode()(recognise)
