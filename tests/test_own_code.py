"""A user's own networks: the code that runs is the code that was keyed, with all that it loads."""

import os
import py_compile
import sys

import numpy as np
import pytest
import safetensors.numpy

from werflow.common import tensors

NET = """\
import importlib, random
from pathlib import Path
import numpy as np, torch
from safetensors.numpy import load_file

HERE = Path(__file__).parent
CALLS = []

class Net(torch.nn.Linear):
    def __init__(self, options, inp_dim):
        import helpers
        self.out_dim = helpers.WIDTH
        super().__init__(inp_dim, self.out_dim)
        self.gain = importlib.import_module("plug" + "in").GAIN * np.loadtxt(HERE / "table.txt")
        self.gain *= load_file(HERE / "scale.safetensors")["scale"][0] * (1 + random.random() / 9)
        self.gain *= len([path.read_text() for path in HERE.glob("parts/*")])
        (HERE / "built.log").write_text("built")

    def forward(self, x):
        import helpers
        CALLS.append(1)
        if len(CALLS) == 5 and (HERE / "late.txt").exists():
            (HERE / "late.txt").read_text()
        noise = np.random.rand() + random.random() + len(CALLS) / 99
        return super().forward(x).relu() * float(self.gain) + noise * helpers.NOISE
"""


def write_net(folder, width):
    (folder / "parts").mkdir(parents=True)
    (folder / "parts/a").write_text("a")
    (folder / "net.py").write_text(NET)
    (folder / "helpers.py").write_text(f"WIDTH = {width}\nNOISE = 0.01\n")
    (folder / "plugin.py").write_text("GAIN = 1\n")
    (folder / "table.txt").write_text("1\n")
    safetensors.numpy.save_file({"scale": np.ones(1)}, folder / "scale.safetensors")


def using(library, **more):
    encoder = {"type": "custom", "library": library, "class": "Net", **more}
    return {"model": {"networks": {"encoder": encoder}}, "train": {"epochs": 1}}


def weights(project, name):
    arrays = tensors.load(project / f"results/{name}/model.safetensors")[0]
    return {name: array.tobytes() for name, array in arrays.items()}


def width(project, name):
    arrays = tensors.load(project / f"results/{name}/model.safetensors")[0]
    return len(arrays["networks.encoder.module.bias"])


def test_namesakes_stay_apart_old_bytecode_is_ignored_and_warm_is_cold(kaldi_project):
    project = kaldi_project
    write_net(project / "a", 16)
    write_net(project / "b", 99)
    helper = project / "b/helpers.py"
    py_compile.compile(helper, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    before = helper.stat()
    helper.write_text(helper.read_text().replace("99", "24"))
    os.utime(helper, ns=(before.st_atime_ns, before.st_mtime_ns))
    project.configure(experiments={"a": using("a/net.py"), "b": using("b/net.py")})
    project.make("publish_model")
    assert (width(project, "a"), width(project, "b")) == (16, 24)

    warm, model = weights(project, "b"), "results/b/model.safetensors"
    project.run("--forcerun", "train_chunk", target=model, env={"WERFLOW_COLD": "1"})
    assert weights(project, "b") == warm


def test_whatever_the_network_loads_is_in_its_key(kaldi_project):
    project = kaldi_project
    write_net(folder := project / "nets", 16)
    project.configure(**using("nets/net.py"))

    def key():
        return project.steps("init_model")[0].key

    first = key()
    step = project.steps("init_model")[0]
    assert {name for name in step.networks.parts() if name.startswith("nets/")} == {
        f"nets/{name}"
        for name in [
            "net.py",
            "helpers.py",
            "plugin.py",
            "table.txt",
            "scale.safetensors",
            "parts/a",
        ]
    }
    (folder / "table.txt").write_text("2\n")
    (folder / "parts/b").write_text("b")
    assert key() != first
    assert "nets/parts/b" in project.steps("init_model")[0].networks.parts()
    assert "_werflow_user_net" not in sys.modules


def test_an_unchanged_network_is_not_tried_again(kaldi_project):
    write_net(folder := kaldi_project / "nets", 16)
    (folder / "built.log").touch()
    kaldi_project.configure(**using("nets/net.py"))
    kaldi_project.plan()
    assert (folder / "built.log").read_text() == "built"
    (folder / "built.log").write_text("")
    kaldi_project.plan()
    assert not (folder / "built.log").read_text()


def test_a_file_that_planning_missed_must_be_declared(kaldi_project):
    project = kaldi_project
    write_net(project / "nets", 16)
    (project / "nets/late.txt").write_text("one")
    project.configure(**using("nets/net.py"))
    failed = project.make("train_chunk", check=False)
    assert failed.returncode == 1
    assert "opened nets/late.txt" in failed.stdout
    assert "`files`" in failed.stdout

    project.configure(**using("nets/net.py", files=["nets/l*.txt"]))
    project.make("publish_model")
    assert "train_chunk" not in project.stale()
    (project / "nets/late.txt").write_text("two")
    assert "init_model (1 job): nets/late.txt" in project.werflow("why").stdout


@pytest.mark.parametrize(
    ("source", "files", "message"),
    [("", ["absent"], "encoder.files: there is no absent"), ("exit(3)", [], "with status 3")],
)
def test_what_cannot_be_planned_is_said(kaldi_project, source, files, message):
    (kaldi_project / "net.py").write_text(source)
    kaldi_project.configure(**using("net.py", files=files))
    assert message in kaldi_project.problems()
