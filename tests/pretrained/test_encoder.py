"""An encoder's features, against those of transformers' own forward pass."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from safetensors.torch import load_file, save_file

from real_models import real_model
from support import DEMO
from tiny_models import DEPTH, KINDS, WIDTH, save_encoder, save_recogniser, transformers
from werflow.common import tensors
from werflow.common.errors import WerflowError
from werflow.config.networks import EncoderTopOptions
from werflow.corpus.features import waveforms
from werflow.kaldi.ark import read_ark
from werflow.models.encoder_top import EncoderTopLayers
from werflow.models.precision import round_products
from werflow.models.pretrained import hub, w2v_bert
from werflow.models.pretrained.architecture import family, top_architecture
from werflow.models.pretrained.catalogue import EXTRACTOR, TOKENIZER
from werflow.models.pretrained.encoder import StoredEncoder, write_encoder, write_top
from werflow.models.pretrained.int8 import Int8Linear
from werflow.models.pretrained.loading import layer_states
from werflow.models.pretrained.recogniser import load_recogniser
from werflow.models.pretrained.states import read_repeated, write_states
from werflow.models.pretrained.wav2vec2 import OVERHANG
from werflow.training.acoustic import as_tensors
from werflow_runtime.encoder_windows import (
    HOP,
    WINDOW_FRAMES,
    framed,
    whole_frames,
    windows,
)
from werflow_runtime.segments import Segment

CPU = torch.device("cpu")


def noise(seconds, seed=0):
    return np.random.default_rng(seed).normal(0, 0.1, (round(100 * seconds), 160)).astype("f")


def cut(folder, layers=(1, 3), precision="fp32"):
    write_encoder(folder, layers, precision, path := folder / f"{precision}.safetensors")
    return StoredEncoder(path, CPU)


def samples_of(path, rate=16000):
    return next(waveforms([Segment("a", "a", audio=str(path))], rate))


@pytest.fixture(scope="module", params=["wav2vec2", "whisper", "w2v-bert"])
def encoder(request, tmp_path_factory):
    save_encoder(folder := tmp_path_factory.mktemp("encoder"), request.param)
    return cut(folder)


@pytest.mark.parametrize("kind", KINDS)
def test_the_layers_are_transformers_own_in_fp32_and_nearly_in_fewer_bits(tmp_path, kind):
    model, extractor = save_encoder(tmp_path, kind)
    waveform = noise({"whisper": 30, "w2v-bert": 3}.get(kind, 1))
    samples = np.pad(waveform.ravel(), w2v_bert.OVERHANG if kind == "w2v-bert" else 0)
    (inputs, *_) = extractor(samples, sampling_rate=16000, return_tensors="pt").values()
    if kind not in ("whisper", "w2v-bert"):
        inputs = torch.nn.functional.pad(inputs, (OVERHANG, OVERHANG))
    with torch.no_grad():
        whole = model.encoder if kind == "whisper" else model
        states = whole(inputs, output_hidden_states=True).hidden_states
    expected = torch.cat([states[1], states[3]], 2)[0].numpy()
    np.testing.assert_allclose(floats := cut(tmp_path)(waveform), expected, atol=1e-4)
    for precision, share in [("bf16", 0.03), ("int8", 0.1)]:
        error = cut(tmp_path, precision=precision)(waveform) - expected
        assert 10 * (floats - expected).std() < error.std() < share * expected.std()
    kept = tensors.load(tmp_path / "fp32.safetensors")[0]
    assert any(name.startswith(("model.encoder.layers.2", "model.layers.2")) for name in kept)
    assert not any(name.startswith(("model.encoder.layers.3", "model.layers.3")) for name in kept)


def test_digital_silence_does_not_shift_the_filterbank_of_w2v_bert(tmp_path):
    model, extractor = save_encoder(tmp_path, "w2v-bert")
    heard = w2v_bert.W2vBert(model, extractor.to_dict()).inputs
    said = whole_frames(framed(samples_of(DEMO / "audio/allison-agent-alreadyon.flac"), 16000))
    alone, padded = (heard(torch.from_numpy(np.pad(said, n * HOP)))[0] for n in (0, 100))
    assert (padded[100:-100] - alone).abs().mean() < 0.05
    assert (padded[:90] <= padded[100:-100].amin(0)).all()
    assert not heard(torch.zeros(HOP * 10)).any()


@pytest.mark.parametrize("width", [64, 30])
def test_int8_bears_a_loud_channel(width):
    weight = torch.randn(8, width, generator=(seeded := torch.Generator().manual_seed(0)))
    x = torch.randn(1, 600, width, generator=seeded)
    x[0, :, 3] += 20
    exact = x @ weight.T + 1
    assert (Int8Linear(weight, torch.ones(8))(x) - exact).abs().max() < 0.03 * exact.abs().max()


def test_int8_saturates_no_product_on_a_cpu_without_vnni():
    program = """
import torch
from werflow.models.pretrained.int8 import Int8Linear, _rotated
row = _rotated(torch.tensor([[1.0] * 63 + [-1]]))  # rotated back, all its steps are the largest
print(Int8Linear(row, None)(row).item())
"""
    older = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}  # which oneDNN reads as it loads
    product = subprocess.check_output([sys.executable, "-c", program], env=older)
    assert float(product) == pytest.approx(64, abs=0.01)


def test_whispers_layers_may_return_tuples_as_in_transformers_5_3(tmp_path, monkeypatch):
    model, _ = save_encoder(tmp_path, "whisper")
    expected, layer = cut(tmp_path)(noise(1)), type(model.encoder.layers[0])
    forward = layer.forward
    monkeypatch.setattr(layer, "forward", lambda *given: (layer_states(forward(*given)), None))
    np.testing.assert_array_equal(cut(tmp_path)(noise(1)), expected)


def test_bf16_leaves_the_convolution_of_the_samples_whole(tmp_path):
    model, _ = save_encoder(tmp_path)
    round_products(model)
    first, second, *_ = (layer.conv.weight.dtype for layer in model.feature_extractor.conv_layers)
    assert (first, second) == (torch.float32, torch.bfloat16)


@pytest.mark.parametrize(("seconds", "frames"), [(45, 2250), (3, 150), (0.03, 2), (0.01, 1)])
def test_a_frame_every_20_ms_however_long(encoder, seconds, frames):
    assert encoder(noise(seconds)).shape == (frames, 2 * WIDTH)


@pytest.mark.parametrize("frames", [1, 1500, 1501, 2600, 2601, 180_000])
def test_windows_keep_each_frame_once(frames):
    kept = []
    for window in windows(frames):
        heard = range(window.samples.start // HOP, window.samples.stop // HOP)
        assert len(heard) <= WINDOW_FRAMES
        kept += heard[window.kept]
    assert kept == list(range(frames))


def test_a_clip_is_the_same_alone_and_beside_a_long_one(encoder, tmp_path):
    for name, seconds in [("short", 1), ("long", 20)]:
        soundfile.write(tmp_path / f"{name}.wav", noise(seconds).ravel(), 16000)
    short, long = (samples_of(tmp_path / f"{name}.wav") for name in ("short", "long"))
    encoder.write(tmp_path / "alone.ark", ["short"], [short], 16000)
    encoder.write(tmp_path / "both.ark", ["long", "short"], [long, short], 16000)
    assert (tmp_path / "both.ark").read_bytes().endswith((tmp_path / "alone.ark").read_bytes())


@pytest.mark.parametrize("rate", [8000, 11025, 16000])
def test_stored_in_a_byte_and_repeated_to_the_frames_of_other_features(encoder, tmp_path, rate):
    said = samples_of(DEMO / "audio/allison-agent-alreadyon.flac", rate)
    waveform = framed(said, rate)
    frames = encoder.write(path := tmp_path / "states.ark", ["a"], [said], rate)
    ((_, stored),), ((_, repeated),) = read_ark(path), read_repeated(path, frames)
    assert path.stat().st_size < 1.1 * stored.size
    assert (stored - encoder(waveform)).std() < 0.03 * stored.std()
    assert len(repeated) == len(waveform)
    np.testing.assert_array_equal(repeated[::2], stored)


@pytest.mark.parametrize("frames", [1, 3000])
def test_a_full_disk_is_noticed(tmp_path, frames):
    states = [("né", np.ones((frames, 30), "f"))]
    write_states(tmp_path / "whole", states)
    with pytest.raises(WerflowError, match="disk full"):
        write_states(Path("/dev/full"), states)


def test_shards_and_torchs_own_format_give_the_same(tmp_path):
    model, _ = save_encoder(whole := tmp_path / "whole")
    save_encoder(sharded := tmp_path / "sharded", max_shard_size="40KB")
    save_encoder(old := tmp_path / "old")
    (old / "model.safetensors").unlink()
    torch.save(model.state_dict(), old / "pytorch_model.bin")
    assert len(hub.weight_files(sharded)) > 2
    for folder in (sharded, old):
        np.testing.assert_array_equal(cut(folder)(noise(1)), cut(whole)(noise(1)))


def test_a_processor_may_hold_the_extractors_settings(tmp_path):
    save_recogniser(tmp_path)
    extractor = transformers.Wav2Vec2FeatureExtractor(do_normalize=False)
    extractor.save_pretrained(tmp_path)
    expected = cut(tmp_path)(noise(1))
    (tmp_path / "preprocessor_config.json").unlink()
    tokenizer = transformers.Wav2Vec2CTCTokenizer.from_pretrained(tmp_path)
    transformers.Wav2Vec2Processor(extractor, tokenizer).save_pretrained(tmp_path)
    hub.locate(hub.Wanted(str(tmp_path), [EXTRACTOR], family))
    np.testing.assert_array_equal(cut(tmp_path)(noise(1)), expected)


def test_code_that_a_config_names_is_not_run(tmp_path):
    save_encoder(tmp_path)
    expected = cut(tmp_path)(noise(1))
    (tmp_path / "own.py").write_text("raise SystemExit('it ran')")
    config = hub.read_config(tmp_path) | {"auto_map": {"AutoModel": "own.Model"}}
    config |= {"attn_implementation": "unheard_of", "_attn_implementation": "unheard_of"}
    (tmp_path / "config.json").write_text(json.dumps(config))
    np.testing.assert_array_equal(cut(tmp_path)(noise(1)), expected)


def test_weights_that_are_absent_or_cut_short_are_refused(tmp_path):
    save_encoder(tmp_path)
    weights = load_file(path := tmp_path / "model.safetensors")
    save_file({k: v for k, v in weights.items() if "layers.1.attention" not in k}, path)
    with pytest.raises(WerflowError, match=r"lack encoder\.layers\.1\.attention"):
        cut(tmp_path, [DEPTH])
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(WerflowError, match="cannot load this model"):
        cut(tmp_path)


@pytest.mark.parametrize("kind", sorted(KINDS.keys() - {"wavlm"}))
def test_the_top_layers_start_as_the_encoders_own_and_all_learn(tmp_path, kind):
    save_encoder(tmp_path, kind)
    encoder, layers = cut(tmp_path, [1, 2, 4]), [1, 2, 4]
    each = [encoder(noise(seconds)) for seconds in (0.01, 1)]
    states = np.concatenate(each)
    mean, std = states.mean(0), states.std(0)
    tensors.save(tmp_path / "moments", {"mean.s": mean, "std.s": std}, {})
    write_top(tmp_path / "fp32.safetensors", tmp_path / "moments", "n", "s", tmp_path / "top")
    shape = top_architecture(hub.read_config(tmp_path), layers)
    top = EncoderTopLayers(EncoderTopOptions(architecture=shape), 3 * WIDTH)
    top.load_state_dict(as_tensors(tensors.under("networks.n", tensors.load(tmp_path / "top")[0])))
    x, lengths = torch.from_numpy((states - mean) / std), list(map(len, each))
    hidden = torch.cat([x[:, :-WIDTH], torch.zeros(len(x), WIDTH)], 1)
    torch.testing.assert_close(top.eval()(hidden, lengths), x, atol=1e-3, rtol=1e-3)
    top.train()(x, lengths).square().sum().backward()
    assert len(top.layers) == 2
    assert all(weight.grad.any() for weight in top.parameters() if weight.dim() == 2)


@pytest.mark.parametrize("kind", ["wav2vec2", "whisper", "w2v-bert"])
def test_adapters_learn_under_checkpointing_as_without_it_and_the_layers_do_not(tmp_path, kind):
    save_encoder(tmp_path, kind)
    shape, gradients = top_architecture(hub.read_config(tmp_path), [1, 3]), []
    for checkpointing in (False, True):
        torch.manual_seed(0)
        options = EncoderTopOptions(architecture=shape, rank=2, checkpointing=checkpointing)
        top = EncoderTopLayers(options, 2 * WIDTH)
        top.std.fill_(2)
        for weight in top.parameters():
            torch.nn.init.normal_(weight, std=0.2)
        top.train()(torch.randn(30, 2 * WIDTH), [20, 10]).square().sum().backward()
        assert all(weight.grad is None for weight in top.layers.parameters())
        gradients.append([weight.grad for weight in top.adapters.parameters()])
    assert all(gradient.any() for gradient in gradients[0])
    torch.testing.assert_close(*gradients)


@pytest.mark.slow
def test_a_real_model_transcribes_and_encodes(tmp_path):
    folder = real_model("openai/whisper-tiny", EXTRACTOR, TOKENIZER)
    said = framed(samples_of(DEMO / "audio/allison-agent-pass.flac"), 16000)
    recognise = load_recogniser(folder, CPU, "en-US")
    assert "enter your password" in recognise(whole_frames(said))
    late = np.concatenate([said, np.zeros((2800, 160), "f"), said])
    assert recognise(whole_frames(late)).count("password") >= 2
    write_encoder(folder, [3, 4], "auto", tmp_path / "cut")
    assert StoredEncoder(tmp_path / "cut", CPU)(said).shape == ((len(said) + 1) // 2, 2 * 384)
