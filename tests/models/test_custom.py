import pytest
import safetensors.torch
import torch

from werflow.common.errors import WerflowError
from werflow.config.model import ModelConfig

LIBRARY = """\
from torch import nn

class Frames(nn.Module):
    def __init__(self, options, inp_dim):
        super().__init__()
        first, self.out_dim = map(int, options["My_Sizes"].split(","))
        self.test_flag = options["to_do"] != "train"
        self.layers = nn.Sequential(nn.Linear(inp_dim, first), nn.Linear(first, self.out_dim))
        self.tied = self.layers[0]

    def forward(self, x):
        return self.layers(x)

class Sums(nn.Module):
    def __init__(self, options, inp_dim):
        super().__init__()
        self.out_dim = inp_dim + int(options.get("lie", 0))

    def forward(self, x):
        return x.cumsum(0) + (0 if self.training else len(x))
"""
FRAMES = {"type": "custom", "library": "my_nets", "class": "Frames"}
FRAMES |= {"options": {"my_sizes": [7, "N_out_pdf"]}}
SUMS = {"type": "custom", "library": "my_nets.py", "class": "Sums", "sequential": True}


@pytest.fixture(autouse=True)
def library(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "my_nets.py"
    path.write_text(LIBRARY)
    return path


def test_a_class_gets_pytorch_kaldi_s_options(build):
    model = build(FRAMES)
    net = model.eval().networks["net"]
    assert net(torch.randn(3, 12), None).shape == (3, 5)
    assert net.module.test_flag
    assert safetensors.torch.load(safetensors.torch.save(model.state_dict())).keys() == set(
        model.state_dict()
    )


def test_config_lists_the_library_and_round_trips(build):
    config = build(SUMS).config
    assert (config.user_libraries, config.sequential) == (["my_nets.py"], True)
    assert ModelConfig.model_validate(config.model_dump(mode="json")) == config


def test_a_sequential_class_gets_time_first_and_no_padding_in_evaluation(build):
    net, x = build(SUMS, width=1).networks["net"], torch.ones(5, 1)
    assert net(x, [2, 3]).flatten().tolist() == [1, 2, 1, 2, 3]
    assert net.eval()(x, [2, 3]).flatten().tolist() == [3, 4, 4, 5, 6]


def test_an_edit_is_seen_by_the_same_process(build, library):
    assert build(SUMS, width=1).networks["net"](torch.ones(2, 1), [2]).sum() == 3
    library.write_text(LIBRARY.replace("+ (0 if", "+ (5 if"))
    assert build(SUMS, width=1).networks["net"](torch.ones(2, 1), [2]).sum() == 13


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (SUMS | {"library": "other.py"}, "there is no file .*other.py"),
        (SUMS | {"library": "absent_nets"}, "importing absent_nets failed: ModuleNotFoundError"),
        (SUMS | {"class": "Sum"}, "no class 'Sum'. Did you mean 'Sums'"),
        (SUMS | {"options": {"lie": 1}}, r"returned \(64, 1, 12\) .* not \(64, 1, 13\)"),
        (FRAMES | {"options": {}}, r"my_nets.py:6: KeyError: 'My_Sizes'"),
        (SUMS | {"library": "torch.nn", "class": "Identity"}, "sets `out_dim`"),
    ],
)
def test_a_broken_class_is_explained(build, options, message):
    with pytest.raises(WerflowError, match=f"graph line 1 .*{message}"):
        build(options)
