import re
import runpy

import pytest

from support import ROOT
from werflow.common.errors import WerflowError
from werflow.config.load import load

SETS = "datasets:\n  train: a\n  dev: {dir: b}\n"


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(text):
        (tmp_path / "c.yaml").write_text(SETS + text)
        return load(["c.yaml"]).experiments

    return read


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("trian: {epochs: 2}", "c.yaml:4: trian: unknown key. Did you mean 'train'?"),
        ("train:\n  epohcs: 2", "c.yaml:5: train.epohcs: unknown key. Did you mean 'epochs'?"),
        (
            "experiments:\n  a:\n    decode: {baem: 1}",
            "c.yaml:6: decode.baem: unknown key. Did you mean 'beam'?",
        ),
        ("model: {networks: {encoder: {dropuot: 0}}}", "Did you mean 'dropout'?"),
        ("model: liGRU", "c.yaml:4: model: no preset is named 'liGRU'. Did you mean 'ligru'?"),
        ("train: {epochs: 0}", "train.epochs: Input should be greater than or equal to 1"),
        ("train: {lr: '0,08'}", "'0,08' is not a schedule"),
        ("train: {lr: .nan}", "needs a finite value"),
        ("train: {optimizer: {type: adam, momentum: 0.9}}", "adam has no option momentum"),
        ("train: {networks: {encodr: {lr: 1}}}", "Did you mean 'encoder'?"),
        ("train: {dropout: [0.1, 0.2]}", "2 rates, but 'encoder' has 6 layers"),
        ("realign: 1\nmodel: ctc", "cost_ctc has no alignments to renew"),
        ("use: {test: tset}", "use: no dataset is named 'tset'"),
        ("use: {test: dev}", "'dev' is a test set, so it cannot be"),
        ("graph: g", "every training and dev set needs alignments"),
        ("seed: 1\nseed: 2", "c.yaml:5: seed was already set at c.yaml:4"),
        ("experiments: {gmm: {}}", "results/gmm has another use"),
        ("experiments: {'../up': {}}", "becomes part of a path"),
        ("search: {grid: {train.lrr: [1]}}", "Did you mean 'lr'?"),
        ("language: en\nnormalise: {keep: ! x}", "starts with ! for a tag"),
        ("train: {epochs: 1:30}", "train.epochs"),
        ("train: {", "c.yaml:5: not valid YAML"),
        ("seed: !!python/name:os.system", "not valid YAML"),
        ("a: " + "[" * 5000, "nested more than 32 deep"),
        ("a: &a [*a]", "aliases nest"),
    ],
)
def test_faults(read, text, expected):
    with pytest.raises(WerflowError, match=re.escape(expected)):
        read(text)


def test_values_are_what_they_look_like(read):
    text = (
        "seed: 010\nscore: {ignore: [<unk> <sil>]}\ntrain: {epochs: 1_000}\nexperiments: {007: {}}"
    )
    config = read(text)["007"]
    assert (config.seed, config.score.ignore, config.train.epochs) == (10, ["<unk>", "<sil>"], 1000)


def test_exponents_and_tabs(read):
    train = read("train:\n\tlr:\t1e-3\n\tclip:\xa05E0\n")["default"].train
    assert (train.lr, train.clip) == (0.001, 5)


def test_a_presets_settings_go_with_its_model_and_optimizer(read):
    found = read(
        "model: {preset: mlp, networks: {encoder: {size: 64}}}\ntrain: {epochs: 3}\n"
        "experiments: {a: {}, b: {model: ligru}, c: {train: {optimizer: adamw}}}"
    )
    summary = {
        name: (
            e.model.networks["encoder"].each("size")[0],
            e.train.optimizer.type,
            e.train.rate,
            e.train.epochs,
        )
        for name, e in found.items()
    }
    assert summary == {
        "a": (64, "sgd", 0.08, 3),
        "b": (128, "adam", 0.003, 3),
        "c": (64, "adamw", 0.001, 3),
    }
    assert found["c"].train.optimizer.options == {}


def test_a_search_becomes_experiments(read):
    found = read("search: {grid: {train.lr: [0.04, 0.08]}, seeds: [1, 2]}")
    assert [(e.train.lr, e.seed) for e in found.values()] == [
        (0.04, 1),
        (0.04, 2),
        (0.08, 1),
        (0.08, 2),
    ]


def test_the_manual_lists_the_schemas_keys():
    render = runpy.run_path(str(ROOT / "scripts/document_config.py"))["render"]
    manual = (ROOT / "config/README.md").read_text()
    assert render(manual) == manual, "run scripts/document_config.py"
    assert "| `lattice_beam` | `8` |" in manual


def test_common_dropout_spares_the_output_layer(read):
    config = read("model: mlp\ntrain: {dropout: '0.3*2|0.1*1'}")["default"]
    assert (config.dropout_of("encoder"), config.dropout_of("output")) == (["0.3*2|0.1*1"], [0])
