"""Models in transformers' form, with few and random weights."""

import json
from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file

transformers = pytest.importorskip("transformers", reason="the `pretrained` extra is not installed")
tokenizers = pytest.importorskip("tokenizers")

WIDTH, DEPTH = 32, 4
WAV2VEC2 = {
    "hidden_size": WIDTH,
    "num_hidden_layers": DEPTH,
    "num_attention_heads": 2,
    "intermediate_size": 48,
    "conv_dim": [16] * 7,
    "num_conv_pos_embeddings": 8,
    "num_conv_pos_embedding_groups": 2,
    "layerdrop": 0.5,
}
WHISPER = {
    "d_model": WIDTH,
    "encoder_layers": DEPTH,
    "decoder_layers": 1,
    "encoder_attention_heads": 2,
    "decoder_attention_heads": 2,
    "encoder_ffn_dim": 48,
    "decoder_ffn_dim": 48,
    "encoder_layerdrop": 0.5,
}
KINDS = {
    "wav2vec2": ("wav2vec2", WAV2VEC2),
    "xls-r": (
        "wav2vec2",
        WAV2VEC2 | {"do_stable_layer_norm": True, "feat_extract_norm": "layer", "conv_bias": True},
    ),
    "hubert": ("hubert", WAV2VEC2),
    "wavlm": ("wavlm", WAV2VEC2),
    "data2vec": ("data2vec-audio", WAV2VEC2),
    "whisper": ("whisper", WHISPER),
    "w2v-bert": ("wav2vec2-bert", {k: v for k, v in WAV2VEC2.items() if "conv" not in k}),
}


def save_encoder(folder, kind="wav2vec2", seed=0, **saving):
    """Returns the model, and the extractor that goes with it."""
    torch.manual_seed(seed)
    model_type, options = KINDS[kind]
    config = transformers.AutoConfig.for_model(model_type, **options)
    model = transformers.AutoModel.from_config(config).eval()
    model.save_pretrained(folder, **saving)
    name = {"whisper": "Whisper", "w2v-bert": "SeamlessM4T"}.get(kind, "Wav2Vec2")
    extractor = getattr(transformers, f"{name}FeatureExtractor")()
    extractor.save_pretrained(folder)
    return model, extractor


def save_filterbank(folder):
    """A Whisper encoder that a network can learn from: its states are a filterbank, mixed a little.

    Random convolutions would lose the speech, and positions would drown it.
    """
    model, _ = save_encoder(folder, "whisper")
    encoder = model.encoder.requires_grad_(False)
    encoder.embed_positions.weight.zero_()
    bands = torch.nn.functional.adaptive_avg_pool1d(torch.eye(80), WIDTH).T
    encoder.conv1.weight.zero_()[:, :, 1] = bands
    encoder.conv1.bias.fill_(3)  # where a GELU is linear
    encoder.conv2.weight.zero_()[:, :, 1:] = torch.eye(WIDTH)[:, :, None] / 2
    model.save_pretrained(folder)


def save_recogniser(folder):
    """With CTC, in capitals."""
    torch.manual_seed(0)
    letters = ["<pad>", "<s>", "</s>", "<unk>", "|", *"ABC"]
    config = transformers.Wav2Vec2Config(**WAV2VEC2, vocab_size=len(letters))
    model = transformers.Wav2Vec2ForCTC(config)
    model.lm_head.bias.data[1:4] = -10
    model.save_pretrained(folder)
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(folder)
    (folder / "vocab.json").write_text(json.dumps({each: n for n, each in enumerate(letters)}))


def save_mms(folder, alphabets):
    """A CTC model with an adapter for each language, by its code. The first is in the weights."""
    torch.manual_seed(0)
    options = KINDS["xls-r"][1] | {"adapter_attn_dim": 4, "initializer_range": 0.3}
    vocabularies, folder = {}, Path(folder)
    folder.mkdir(exist_ok=True)
    for code, letters in alphabets.items():
        tokens = ["<pad>", "<s>", "</s>", "<unk>", "|", *letters]
        config = transformers.Wav2Vec2Config(**options, vocab_size=len(tokens))
        model = transformers.Wav2Vec2ForCTC(config)
        model.lm_head.bias.data[1:4] = -100
        if not vocabularies:
            model.save_pretrained(folder)
        vocabularies[code] = {token: n for n, token in enumerate(tokens)}
        save_file(model._get_adapters(), folder / f"adapter.{code}.safetensors")
    (vocabulary := folder / "vocab.json").write_text(json.dumps(vocabularies))
    default = next(iter(alphabets))
    transformers.Wav2Vec2CTCTokenizer(vocabulary, target_lang=default).save_pretrained(folder)
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(folder)


def save_whisper(folder, languages):
    """A Whisper whose tokens are bytes, and which knows some languages, by its codes for them."""
    torch.manual_seed(0)
    marks = ["endoftext", "startoftranscript", *languages, "transcribe", "notimestamps"]
    tokens = [*sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet()), *(f"<|{m}|>" for m in marks)]
    ids = {token: n for n, token in enumerate(tokens)}
    transformers.WhisperTokenizer(ids, []).save_pretrained(folder)
    ends = dict.fromkeys(["pad_token_id", "bos_token_id", "eos_token_id"], 256)
    ends["decoder_start_token_id"] = 257
    config = transformers.WhisperConfig(**WHISPER, **ends, vocab_size=len(ids))
    model = transformers.WhisperForConditionalGeneration(config)
    model.generation_config = transformers.GenerationConfig(
        **ends,
        max_length=6,
        is_multilingual=True,
        lang_to_id={f"<|{code}|>": ids[f"<|{code}|>"] for code in languages},
        task_to_id={"transcribe": ids["<|transcribe|>"]},
        no_timestamps_token_id=ids["<|notimestamps|>"],
    )
    model.save_pretrained(folder)
    transformers.WhisperFeatureExtractor().save_pretrained(folder)


def save_lm(folder, positions=64):
    """A GPT-2 whose tokens are bytes. Returns it and its tokenizer."""
    torch.manual_seed(0)
    tokens = [*sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet()), "<|endoftext|>"]
    tokenizer = transformers.GPT2Tokenizer({each: n for n, each in enumerate(tokens)}, [])
    tokenizer.save_pretrained(folder)
    shape = {"n_embd": 16, "n_layer": 1, "n_head": 2, "n_positions": positions}
    ends = {"bos_token_id": 256, "eos_token_id": 256}
    config = transformers.GPT2Config(vocab_size=257, initializer_range=0.3, **shape, **ends)
    model = transformers.GPT2LMHeadModel(config).eval()
    model.save_pretrained(folder)
    return model, tokenizer
