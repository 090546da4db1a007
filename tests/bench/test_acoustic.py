"""The built-in benchmark. Most of it runs in this process, which has torch already."""

import shutil
from contextlib import closing

import numpy as np
import pytest
import torch
import yaml
from safetensors.torch import load_file

from inference.conftest import export  # noqa: F401
from support import SMALL, read_table
from werflow.common.errors import WerflowError
from werflow.config.presets.frames import FRAME_PRESETS
from werflow.tools.bench import catalogue
from werflow.tools.bench.acoustic import feeds
from werflow.tools.bench.loading import benchmark_class
from werflow.tools.bench.spec import Spec, parse_settings
from werflow.tools.bench.trial import Trial
from werflow.training import inference

CHUNKS = "results/work/default/chunks"
TINY = "labels=12 frames=12 model.networks.encoder.size=16"


@pytest.fixture
def model(export):  # noqa: F811
    return str(export)


@pytest.fixture
def build(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(trained.folder)
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", torch.backends.mkldnn.enabled)
    made = []

    def build(settings="", **choices):
        choices = {"steps": 2, "warmup": 1, "settings": parse_settings(settings.split())} | choices
        catalogue.check(spec := Spec(folder=str(tmp_path), **choices))
        made.append(benchmark_class(spec)(spec))
        return made[-1]

    yield build
    for benchmark in reversed(made):
        benchmark.close()


def run(benchmark):
    trial = Trial(0, 1, lambda: None)
    with closing(benchmark):
        return benchmark.run(trial), trial


def test_the_command_gives_the_workflows_wer_beside_the_speed(bench, trained, model, here):
    for name in ("audio", "data"):
        (here / name).symlink_to(trained / name)
    ran = bench(
        *("--model", model, "--data=data/test", "--measure=both", "--steps=3"),
        *("--threads=1", "--inter-threads=2"),
    )
    assert ran.status == 0, ran.output
    expected = trained / "results/default/decode/test/hyp.txt"
    assert (ran.folder / "hyp.txt").read_text() == expected.read_text()
    line = "%WER {wer:.2f} [ {errors:.0f} / {words:.0f},".format(**ran.metrics)
    lines = (trained / "results/wer.txt").read_text().splitlines()
    assert any(each.startswith(line) and each.endswith("default/test") for each in lines)
    assert ran.metrics["frames_per_second"] * ran.metrics["real_time_factor"] == pytest.approx(100)
    (copy,) = ran.summary["process_info"]["copies"]
    assert (copy["threads"], copy["inter_threads"]) == (1, 2)
    assert ran.summary["ml_framework_info"]["version"] == torch.__version__


def test_speech_is_timed_on_the_workflows_own_features(build, model):
    spoken, stored = (build(model=model, data=data) for data in ("data/test", f"{CHUNKS}/test"))
    tables = [
        sorted(each.utterances, key=lambda t: (len(t), t["features"][0, 0].round(2)))
        for each in (spoken, stored)
    ]
    assert len(tables[0]) == 16
    for ours, theirs in zip(*tables, strict=True):
        np.testing.assert_allclose(ours["features"], theirs["features"], atol=1e-4)
    trial = run(spoken)[1]
    assert (len(trial.latencies), trial.frames) == (2, sum(map(len, tables[0])))


def test_int8_and_other_settings_reach_the_transcription(build, model, trained):
    given = {"model": model, "data": "data/test", "measure": "accuracy"}
    benchmark = build(**given, precision="int8")
    benchmark.metrics.clear()
    found, trial = run(benchmark)
    assert found["int8_share"] > 0.95
    assert found["words"] == trained.result()["words"]
    assert abs(found["errors"] - trained.result()["errors"]) <= 3
    assert not trial.latencies
    search = "decode.beam=0.1 decode.min_active=1 decode.max_active=2"
    narrow = run(build(f"{search} score.unit=character", **given))[0]
    assert narrow["cer"] > 50
    said = read_table(trained / "data/test/text").values()
    assert narrow["characters"] == len("".join(said).replace(" ", ""))


@pytest.mark.parametrize("precision", ["bf16", "int8"])
def test_a_lower_precision_changes_a_trained_model_a_little(build, precision):
    given = {"model": "results/default/model.safetensors", "data": f"{CHUNKS}/dev"}
    exact, rough = (
        run(build(**given, measure="accuracy", precision=each))[0] for each in ("fp32", precision)
    )
    assert rough["loss"] != exact["loss"]
    assert rough["loss"] == pytest.approx(exact["loss"], rel=0.03)


@pytest.mark.parametrize("preset", FRAME_PRESETS)
def test_every_preset_runs_in_every_precision(build, preset, monkeypatch):
    # Its usual first weights are so small that any precision gives scores of zero.
    monkeypatch.setattr("werflow.models.mlp._start_small", torch.nn.init.kaiming_uniform_)
    scores = {}
    for precision in catalogue.PRECISIONS["inference"]:
        benchmark = build("labels=12 frames=12", model=preset, precision=precision, batch_size=1)
        (table,) = feeds.synthetic(benchmark.acoustic, 1, 12, seed=0)
        (scores[precision],) = inference.scores(benchmark.acoustic, table, [12], "posteriors")
    for precision in ("bf16", "int8"):
        assert 0 < abs(scores[precision] - scores["fp32"]).max() < 0.2 * scores["fp32"].std()


@pytest.mark.parametrize("precision", catalogue.PRECISIONS["training"])
@pytest.mark.parametrize(("preset", "frames"), [("mlp", 5), ("ligru", 5 * 12)])
def test_training_times_whole_batches(build, preset, frames, precision):
    benchmark = build(TINY, model=preset, mode="training", precision=precision, batch_size=5)
    before = [parameter.clone() for parameter in benchmark.acoustic.model.parameters()]
    trial = run(benchmark)[1]
    assert (len(trial.latencies), trial.frames) == (2, 2 * frames)
    assert not any(map(torch.equal, before, benchmark.acoustic.model.parameters()))


def test_training_on_chunks_learns_at_the_rate_given(build):
    def error(rate):
        given = {"mode": "training", "data": f"{CHUNKS}/train", "measure": "both", "steps": 60}
        return run(build(f"train.lr={rate}", model="config/config.yaml", **given))[0]["frame_error"]

    assert error(0.2) < error(1e-9) - 5


def test_a_stored_model_trains_on(build, model):
    benchmark = build(model=model, mode="training", batch_size=32)
    stored = load_file(f"{model}/model.safetensors")
    weights = dict(benchmark.acoustic.model.named_parameters())
    assert all(torch.equal(weight, stored[name]) for name, weight in weights.items())
    assert run(benchmark)[1].frames == 64
    assert not any(torch.equal(weight, stored[name]) for name, weight in weights.items())


def test_torchrun_trains_one_model_on_two_ranks(bench, trained, two_cpus):
    ran = bench(
        *("--mode=training", "--ranks=2", "--cpus={},{}".format(*two_cpus), "--measure=both"),
        *("--data", trained / CHUNKS / "train", "--steps=5", "model.networks.encoder.size=16"),
        "--batch-size=33",
    )
    assert ran.status == 0, ran.output
    first, second = ran.summary["process_info"]["copies"]
    assert sorted(first["cpus"] + second["cpus"]) == two_cpus
    assert first["metrics"]["loss"] == second["metrics"]["loss"], "other frames, the same weights"
    frames = sum(copy["frames"] for copy in (first, second))
    assert 5 * 32 <= frames <= 5 * 33


def test_what_does_not_fit_is_explained(build, model, trained, tmp_path):
    several = tmp_path / "several.yaml"
    several.write_text(yaml.safe_dump(SMALL | {"experiments": {"a": None, "b": None}}))
    unlabelled = shutil.copytree(trained / "data/test", tmp_path / "unlabelled")
    (unlabelled / "text").unlink()
    speech = {"model": model, "data": "data/test", "measure": "both"}
    for settings, choices, message in [
        ("", {"model": str(several)}, "experiment=NAME. There are: a, b"),
        ("model.networks.encoder.sise=3", {}, "Did you mean 'size'"),
        ("decode.bem=3", speech, "decode.bem: unknown. Did you mean 'beam'"),
        ("", speech | {"data": str(unlabelled)}, "no transcripts here"),
        ("", {"mode": "training", "data": f"{CHUNKS}/test"}, "these chunks have no labels"),
        ("", {"model": "lexicon.txt"}, "not a model or checkpoint"),
        ("", {"model": "data"}, "not an exported model"),
    ]:
        with pytest.raises(WerflowError, match=message):
            build(settings, **choices)
