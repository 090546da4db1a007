"""Checkpoints as they are published: quantised, or of a class with an unusual name."""

import json

import pytest
import torch
from safetensors.torch import load_file, save_file

from tiny_models import save_lm, transformers
from werflow.common.errors import WerflowError
from werflow.config.experiment import Experiment
from werflow.config.pretrained import NeuralLm
from werflow.models.pretrained import hub
from werflow.models.pretrained.catalogue import wanted_models
from werflow.models.pretrained.lm import CausalLm
from werflow.models.pretrained.loading import load_model

TEXT = {"vocab_size": 257, "hidden_size": 24, "intermediate_size": 40, "num_hidden_layers": 1}
TEXT |= {"num_attention_heads": 2, "num_key_value_heads": 1, "head_dim": 8}
LARGEST_FP8 = 448


def save_causal(folder, config, **changes):
    """With the tokenizer of `save_lm`. `changes` go into config.json."""
    _, tokenizer = save_lm(folder)
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    model.save_pretrained(folder)
    (folder / "config.json").write_text(json.dumps(hub.read_config(folder) | changes))
    return model, tokenizer


def checked(folder):
    config = Experiment.model_construct(neural_lm=NeuralLm(name=str(folder)))
    return hub.locate(wanted_models(config)["neural_lm"])


def by_blocks(weight, rows, columns):
    """A weight in FP8, its scales, and the values that the two stand for."""
    rounded, values = torch.empty_like(weight, dtype=torch.float8_e4m3fn), weight.clone()
    scales = torch.empty(-(-len(weight) // rows), -(-weight.shape[1] // columns))
    for i, j in torch.ones_like(scales).nonzero().tolist():
        block = slice(i * rows, (i + 1) * rows), slice(j * columns, (j + 1) * columns)
        scales[i, j] = weight[block].abs().max() / LARGEST_FP8
        rounded[block] = (weight[block] / scales[i, j]).to(rounded.dtype)
        values[block] = rounded[block].float() * scales[i, j]
    return rounded, scales, values


COMPRESSED = {"quant_method": "compressed-tensors", "format": "float-quantized"}
BLOCKS = {"config_groups": {"group_0": {"weights": {"block_structure": [16, 16]}}}}


@pytest.mark.parametrize(
    ("scheme", "ending", "block"),
    [
        ({"quant_method": "fp8", "weight_block_size": [16, 16]}, "_scale_inv", (16, 16)),
        ({"quant_method": "fbgemm_fp8"}, "_scale", (1, 99)),
        (COMPRESSED | BLOCKS, "_scale", (16, 16)),
        (COMPRESSED, "_scale", (99, 99)),
        (None, "_scale", (99, 99)),
    ],
)
def test_fp8_weights_are_multiplied_by_their_scales(tmp_path, scheme, ending, block):
    save_causal(tmp_path, transformers.LlamaConfig(**TEXT), quantization_config=scheme)
    expected = load_file(path := tmp_path / "model.safetensors")
    stored = dict(expected)
    for name in [name for name in expected if name.endswith("proj.weight")]:
        stored[name], scales, expected[name] = by_blocks(expected[name], *block)
        stored[name + ending] = scales.squeeze() if scales.numel() == 1 else scales
    save_file(stored, path)
    values = hub.read_config(checked(tmp_path))
    model = load_model(transformers.AutoModelForCausalLM, tmp_path, values)
    torch.testing.assert_close(dict(model.state_dict()), expected, rtol=1e-6, atol=0)


@pytest.mark.parametrize(
    "scheme",
    [{"quant_method": "gptq"}, {"load_in_8bit": True}, COMPRESSED | {"format": "int-quantized"}],
)
def test_other_quantised_weights_are_refused(tmp_path, scheme):
    save_causal(tmp_path, transformers.LlamaConfig(**TEXT), quantization_config=scheme)
    with pytest.raises(WerflowError, match="its weights are quantised"):
        checked(tmp_path)


def test_gemma_3_is_a_causal_lm(tmp_path):
    vision = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1}
    vision |= {"num_attention_heads": 1, "image_size": 16, "patch_size": 8}
    config = transformers.Gemma3Config(
        text_config=TEXT, vision_config=vision, mm_tokens_per_image=4
    )
    model, tokenizer = save_causal(tmp_path, config)
    assert hub.read_config(tmp_path)["architectures"] == ["Gemma3ForConditionalGeneration"]
    ids = torch.tensor([tokenizer.bos_token_id, *tokenizer.encode("So long.")])
    logits = model(ids[None]).logits[0, :-1]
    expected = torch.nn.functional.cross_entropy(logits, ids[1:], reduction="sum").item()
    lm = CausalLm(checked(tmp_path), torch.device("cpu"))
    assert lm.costs(["so long"]) == pytest.approx([expected], rel=1e-5)


@pytest.mark.parametrize(
    ("kind", "name"), [("bert", "BertForMaskedLM"), ("bart", "BartForConditionalGeneration")]
)
def test_a_model_that_sees_the_next_word_is_refused(tmp_path, kind, name):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": kind, "architectures": [name]}))
    with pytest.raises(WerflowError, match="no causal language model"):
        checked(tmp_path)
