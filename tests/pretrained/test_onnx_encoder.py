"""An encoder in ONNX gives torch's features, and `model: pretrained` runs in the runtime."""

import numpy as np
import onnx
import pytest
import soundfile
import torch

import werflow_runtime
from support import DEMO, SMALL, Project, read_table
from tiny_models import KINDS, save_encoder, save_filterbank
from werflow.common.errors import WerflowError
from werflow.export import portable
from werflow.export.eight_bits import write_in_8_bits
from werflow.models.pretrained.encoder import StoredEncoder, write_encoder
from werflow.models.pretrained.onnx_encoder import write_onnx_encoder
from werflow_runtime.encoder import OnnxEncoder
from werflow_runtime.encoder_windows import framed
from werflow_runtime.manifest import FrontEndSettings
from werflow_runtime.packing import pack
from werflow_runtime.segments import Segment
from werflow_runtime.settings import Features

SETTINGS = FrontEndSettings(features=Features(type="encoder", sample_rate=16000))


def stored(folder, kind):
    save_encoder(folder, kind)
    write_encoder(folder, [1, 3], "fp32", folder / "encoder.safetensors")
    return folder / "encoder.safetensors"


def noise(seconds):
    return np.random.default_rng(0).normal(0, 3000, round(16000 * seconds)).astype(np.float32)


@pytest.mark.parametrize("kind", KINDS)
def test_it_gives_torch_s_features_for_any_length(tmp_path, kind):
    write_onnx_encoder(path := stored(tmp_path, kind), tmp_path / "encoder.onnx")
    ours, torch_s = (
        OnnxEncoder(tmp_path / "encoder.onnx", SETTINGS),
        StoredEncoder(path, torch.device("cpu")),
    )
    for seconds in (0.03, 0.5, 2.31, 31 if kind == "whisper" else 3):
        expected = torch_s(framed(noise(seconds), 16000))
        np.testing.assert_allclose(ours.states(noise(seconds)), expected, atol=1e-3)


@pytest.mark.parametrize("apart", [False, True], ids=["one file", "weights apart"])
def test_8_bit_weights_take_less_room_and_change_little(tmp_path, apart):
    write_onnx_encoder(stored(tmp_path, "whisper"), exact := tmp_path / "exact.onnx")
    size, expected = exact.stat().st_size, OnnxEncoder(exact, SETTINGS).states(noise(1))
    onnx.save(onnx.load(exact), exact, save_as_external_data=apart, location="weights")
    write_in_8_bits(exact, small := tmp_path / "small.onnx")
    (tmp_path / "weights").unlink(missing_ok=not apart)
    matrices = 3 * (4 * 32 * 32 + 2 * 32 * 48)
    assert size - small.stat().st_size > 2.5 * matrices
    error = OnnxEncoder(small, SETTINGS).states(noise(1)) - expected
    assert 0 < error.std() < 0.01 * expected.std()


def test_an_encoder_too_large_for_a_file_is_in_8_bits_unless_they_change_it(tmp_path, monkeypatch):
    path, scratch = stored(tmp_path, "whisper"), tmp_path / "scratch"
    scratch.mkdir()
    speech = [Segment("a", "a", audio=str(DEMO / "audio/allison-agent-alreadyon.flac"))]

    def written(name):
        portable.write_checked_encoder(path, tmp_path / name, SETTINGS.features, speech, scratch)
        return {tensor.data_type for tensor in onnx.load(tmp_path / name).graph.initializer}

    assert onnx.TensorProto.INT8 not in written("exact.onnx")
    monkeypatch.setattr(portable, "LARGEST_FILE", path.stat().st_size - 1)
    assert onnx.TensorProto.INT8 in written("small.onnx")
    monkeypatch.setattr(portable, "ROUNDED_TOLERANCE", 1e-5)  # a tiny model bears any rounding
    with pytest.raises(WerflowError, match="only in 8 bits, which change it too much"):
        written("coarse.onnx")


@pytest.mark.slow
def test_a_packed_pretrained_model_gives_its_line_and_streams(tmp_path):
    project = Project.from_demo(tmp_path / "my project")
    save_filterbank(project / "tiny")
    networks = {"top": {"size": 96, "bottleneck": 32}, "mix": {"dropout": 0}}
    project.configure(
        model={"preset": "pretrained", "networks": networks},
        encoder="tiny",
        train={"epochs": 3, "batch_size": 4, "lr": 0.01},
        gmm=SMALL["gmm"] | {"decode": False},
        realign=1,
        runtime=True,
    )
    project.run()
    assert project.wer() < 22
    assert abs(project.errors("default.runtime") - project.errors()) <= 3
    pack(project / "results/default/export", tmp_path / "model.zip")
    model = werflow_runtime.load(tmp_path / "model.zip")
    expected = read_table(project / "results/default/runtime/test/hyp.txt")
    transcripts = model.transcribe([project / f"audio/{key}.flac" for key in expected])
    assert {transcript.id: transcript.text for transcript in transcripts} == expected
    key, stream = next(iter(expected)), model.stream(8000)
    samples = soundfile.read(project / f"audio/{key}.flac")[0]
    assert stream.accept(samples) == ""
    assert stream.accept(np.zeros(12000)) == stream.finish().text != ""
