"""Exports of a Kaldi experiment: as it is, and with the user's own class and feature pipe."""

import shutil
import sys
from types import ModuleType

import pytest

import werflow
from support import read_table, write_table
from werflow.common.errors import WerflowError
from werflow.export.opening import open_export

WORD_BOUNDARIES = {str(phone): "singleton" for phone in range(1, 200)} | {"1": "nonword"}
PIPE = "apply-cmvn --utt2spk=ark:data/{0}/utt2spk scp:data/{0}/cmvn.scp ark:- ark:-"
LIBRARY = {
    "__init__.py": "WIDTH = 64\n",
    "parts.py": "from torch.nn import Linear as Layer\n",
    "nets.py": """\
from torch import nn
from . import WIDTH, parts

class Small(nn.Module):
    def __init__(self, options, inp_dim):
        super().__init__()
        self.layer, self.out_dim = parts.Layer(inp_dim, WIDTH), WIDTH

    def forward(self, x):
        return self.layer(x).relu()
""",
}


@pytest.fixture(scope="module")
def exported(trained_from_kaldi, tmp_path_factory):
    project = trained_from_kaldi.copy(tmp_path_factory.mktemp("kaldi") / "project")
    (project / "mine").mkdir()
    for name, source in LIBRARY.items():
        (project / "mine" / name).write_text(source)
    archives = {
        name: {
            "archives": {"features": {"scp": f"data/{name}/feats.scp", "pipe": PIPE.format(name)}}
        }
        for name in ("train", "dev", "test")
    }
    shutil.copytree(project / "exp/tri1/graph", project / "exp/tri1/graph_own")
    write_table(project / "exp/tri1/graph_own/phones/word_boundary.int", WORD_BOUNDARIES)
    encoder = {"type": "custom", "library": "mine.nets", "class": "Small"}
    own = {
        "model": {"networks": {"encoder": encoder}},
        "datasets": archives,
        "graph": "exp/tri1/graph_own",
        "features": {"cmvn": "none"},
        "train": {"epochs": 1},
        "decode": {"beam": 8, "max_active": 300},
    }
    project.configure(experiments={"default": None, "own": own})
    project.werflow("run", "exports", "results/own/decode/test/hyp.txt", "--cores=1")
    shutil.rmtree(project / "mine")
    shutil.rmtree(project / "exp")
    return project


@pytest.fixture(autouse=True)
def inside(exported, monkeypatch):
    monkeypatch.chdir(exported.folder)


def heard(name, **options):
    return {t.id: t.text for t in werflow.transcribe(f"results/{name}", "data/test", **options)}


def test_stored_features_give_the_workflows_hypotheses(trained_from_kaldi, tmp_path):
    shutil.copy("data/test/cmvn.scp", tmp_path)
    for name in ("feats.scp", "utt2spk"):
        write_table(tmp_path / name, dict(sorted(read_table(f"data/test/{name}").items())[:3]))
    found = werflow.transcribe("results/default/export", tmp_path)
    expected = (trained_from_kaldi / "results/default/decode/test/hyp.txt").read_text()
    assert [each.line() for each in found] == expected.splitlines(keepends=True)[:3]


def test_audio_is_refused_with_the_reason(trained):
    for given in ("audio", "data/test"):
        with pytest.raises(WerflowError, match=r"trained on Kaldi's features.*feats\.scp"):
            werflow.transcribe("results/default", trained / given)


def test_no_times_are_given_without_word_boundaries():
    with pytest.raises(WerflowError, match=r"no word times.*word_boundary\.int"):
        heard("default", times=True)


def test_a_graphs_word_boundaries_are_exported():
    export = open_export("results/own")
    assert export.manifest.word_bounds == "phones"
    assert read_table(export["word_bounds.int"]) == WORD_BOUNDARIES


def test_the_users_class_travels_with_the_model(monkeypatch):
    monkeypatch.setitem(sys.modules, "mine", namesake := ModuleType("mine"))
    found = heard("own", trust_code=True, pipe={"features": PIPE.format("test")})
    assert found == read_table("results/own/decode/test/hyp.txt")
    assert any(found.values())
    assert sys.modules["mine"] is namesake
    assert "mine.nets" not in sys.modules


def test_neither_carried_code_nor_a_recorded_pipe_runs_unasked():
    with pytest.raises(WerflowError, match=r"apply-cmvn.*--pipe features="):
        heard("own", trust_code=True)
    with pytest.raises(WerflowError, match=r"mine\.nets.*--trust-code"):
        heard("own", pipe={"features": "cat"})


def test_times_follow_the_frame_shift_that_a_data_directory_states(kaldi_project):
    (kaldi_project / "data/train/frame_shift").write_text("0.02\n")
    (export,) = kaldi_project.steps("export")
    assert export.stages.network.frame_shift == 0.02
