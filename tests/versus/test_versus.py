"""The comparison runs, and compares like with like. Its timings are not judged here."""

import os
import shutil
from pathlib import Path

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from support import SMALL
from werflow.common.errors import WerflowError
from werflow.config.epoch import Epoch
from werflow.config.load import DEFAULT_FILE, load, resolve
from werflow.config.recognition import Decode
from werflow.models.graph import Model
from werflow.tools.bench.versus import Setup, alignment, plain
from werflow.tools.bench.versus.corpus import write_experiment
from werflow.tools.bench.versus.networks import LIGRU, MLP, compare
from werflow.tools.bench.versus.overhead import against_bare_loop
from werflow.tools.bench.versus.pytorch_kaldi import write_cfg
from werflow.tools.bench.versus.system import FEATURE_WIDTH, System
from werflow.tools.cfg.convert import convert

TINY = System("mlp", 1, 96, decode=Decode(acoustic_scale=0.2, **SMALL["decode"]))
OUTPUTS = 7


def checkout(variable):
    if not os.environ.get(variable):
        pytest.skip(f"{variable} names no checkout")
    return Path(os.environ[variable])


@pytest.fixture
def setup(tmp_path):
    for name in ("train", "dev", "test"):
        (tmp_path / "corpus/data" / name).mkdir(parents=True)
        (tmp_path / "corpus/data" / name / "wav.scp").touch()
    return Setup(tmp_path / "corpus", tmp_path / "work", epochs=1)


@pytest.fixture
def corpus(trained, tmp_path):
    return trained.copy(tmp_path / "speech", results=False).folder


@pytest.fixture
def experiment(project, tmp_path):
    write_experiment(project.folder, tmp_path / "experiment")
    return tmp_path / "experiment"


def ours(setup, system):
    system.configure(setup, setup.corpus, folder := setup.folder("ours"))
    return load([folder / DEFAULT_FILE]).experiments["default"]


def built(config):
    return Model(config.model, {"features": FEATURE_WIDTH}, {"pdf": OUTPUTS})


@pytest.mark.parametrize("system", [MLP, LIGRU])
def test_pytorch_kaldi_is_asked_for_the_same_training(setup, system, tmp_path):
    write_cfg(setup, system, tmp_path / "versus.cfg")
    (theirs,) = resolve(convert(tmp_path / "versus.cfg").values).experiments.values()
    config = ours(setup, system)
    assert theirs.decode == config.decode
    assert theirs.model.context == config.model.context
    assert str(built(theirs)) == str(built(config))
    assert built(theirs).networks["encoder"].dropout == built(config).networks["encoder"].dropout
    assert Epoch.of(theirs, 1, 4) == Epoch.of(config, 1, 4)


@pytest.mark.parametrize("system", [MLP, LIGRU])
def test_the_plain_baseline_has_as_many_weights(setup, system):
    model = built(ours(setup, system))
    baseline = plain.network(system, model.widths["features"], OUTPUTS)
    assert len({sum(map(torch.numel, each.parameters())) for each in (model, baseline)}) == 1


def test_operations_are_those_that_torch_counts(setup):
    model = built(ours(setup, MLP))
    inputs = {"features": torch.randn(2, model.widths["features"]), "pdf": torch.arange(2)}
    with FlopCounterMode(display=False) as counter:
        model(inputs, None, ["loss_final"])["loss_final"].backward()
    assert counter.get_total_flops() == 2 * MLP.operations(OUTPUTS)


def assert_both_recognise(metrics):
    rates = [metrics[f"{side}{name}_wer"] for side in ("", "rival_") for name in ("dev", "test")]
    assert max(rates) < 70, metrics
    assert metrics["speedup"] == metrics["rival_seconds"] / metrics["seconds"]


def test_without_a_checkout_the_rival_is_plain_pytorch(setup, experiment):
    assert "plain PyTorch" in setup.rival
    assert_both_recognise(compare(Setup(setup.corpus, setup.work, epochs=3), TINY, experiment))


def test_the_bare_loop_ends_with_the_workflow_s_weights(setup, experiment):
    metrics = against_bare_loop(setup, TINY, experiment)  # raises if it does not
    assert metrics["time_ratio"] == metrics["seconds"] / metrics["bare_seconds"]


def test_against_pytorch_kaldi(corpus, tmp_path):
    setup = Setup(corpus, tmp_path / "work", checkout("WERFLOW_TEST_PYTORCH_KALDI"), epochs=3)
    assert_both_recognise(compare(setup, TINY))


def test_against_kaldi_s_scripts(corpus, tmp_path):
    setup = Setup(corpus, tmp_path / "work", kaldi=checkout("WERFLOW_TEST_KALDI"))
    assert_both_recognise(alignment(setup))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"corpus": Path("absent")}, "absent has no data/train/wav.scp"),
        ({"pytorch_kaldi": Path("absent")}, "Name a checkout of pytorch-kaldi"),
        ({"kaldi": Path("absent")}, "Name a checkout of Kaldi"),
        ({"threads": 10**6}, "threads: give from 1 to"),
        ({"epochs": 0}, "at least 1"),
    ],
)
def test_a_wrong_setup_is_refused(setup, changes, message):
    with pytest.raises(WerflowError, match=message):
        Setup(**vars(setup) | changes)


def test_the_user_s_folders_are_never_written_to(setup):
    with pytest.raises(WerflowError, match="is inside"):
        Setup(setup.corpus, setup.corpus / "work")
    shutil.copytree(setup.corpus, setup.work / "experiment")
    with pytest.raises(WerflowError, match="was not made by a comparison"):
        setup.folder("experiment")
    assert (setup.work / "experiment/data/dev/wav.scp").exists()
