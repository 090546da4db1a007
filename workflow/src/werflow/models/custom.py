"""A user's own class, under pytorch-kaldi's conventions."""

import traceback
from collections.abc import Iterator, Sequence
from configparser import ConfigParser, SectionProxy
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from pydantic import JsonValue
from torch import Tensor, nn

from werflow.common.errors import WerflowError, suggest
from werflow.config.networks import CustomOptions
from werflow.engine import userfiles
from werflow.models import own_modules
from werflow.models.network import Network, unshare_state
from werflow.models.packing import Packing

TRIAL_FRAMES = 64
_NOT_THE_USERS = (
    "<frozen",
    *(
        str(Path(file).parent)
        for file in (__file__, userfiles.__file__, torch.__file__, traceback.__file__)
    ),
)


@contextmanager
def _blame(action: str) -> Iterator[None]:
    """Report what the user's code raises, with the line of theirs that raised it."""
    try:
        yield
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [frame for frame in frames if not frame.filename.startswith(_NOT_THE_USERS)]
        place = f" at {theirs[-1].filename}:{theirs[-1].lineno}" if theirs else ""
        raise WerflowError(f"{action} failed{place}: {type(error).__name__}: {error}") from error


def _text(value: JsonValue) -> str:
    return ",".join(map(_text, value)) if isinstance(value, list) else str(value)


def _section(options: dict[str, JsonValue]) -> SectionProxy:
    parser = ConfigParser(interpolation=None)
    parser["options"] = {"to_do": "train", "use_cuda": "False"}
    parser["options"].update({key: _text(value) for key, value in options.items()})
    return parser["options"]


def _place(library: str) -> tuple[Path, str | Path]:
    """The folder that a library's imports look in, and its file or else its module name."""
    path = Path(library if library.endswith(".py") else f"{library}.py").expanduser().absolute()
    if library.endswith(".py") and not path.is_file():
        raise WerflowError(f"there is no file {path}.")
    return (path.parent, path) if path.is_file() else (Path.cwd(), library)


def _build(options: CustomOptions, in_dim: int) -> tuple[own_modules.OwnModules, Any]:
    library, name = options.library, options.class_name
    folder, source = _place(library)
    with (modules := own_modules.of_folder(folder)).running():
        with _blame(f"importing {library}"):
            module = modules.load(source)
        if not hasattr(module, name):
            classes = [key for key, value in vars(module).items() if isinstance(value, type)]
            raise WerflowError(f"{library} has no class '{name}'.{suggest(name, classes)}")
        with _blame(f"{name}(options, inp_dim)"):
            network = getattr(module, name)(_section(options.options), in_dim)
    if not isinstance(network, nn.Module) or not hasattr(network, "out_dim"):
        raise WerflowError(f"{name} must be a torch.nn.Module that sets `out_dim`.")
    return modules, network


class Custom(Network):
    """A network that wraps the user's own `torch.nn.Module`."""

    def __init__(self, options: CustomOptions, in_dim: int) -> None:
        super().__init__()
        self.options, self.subsampling = options, options.subsampling
        self._own, self.module = _build(options, in_dim)
        self.in_dim, self.out_dim = in_dim, int(self.module.out_dim)
        self.register_state_dict_post_hook(unshare_state)
        self._try_out(in_dim)

    def forward(self, x: Tensor, lengths: Sequence[int]) -> Tensor:
        # Classes written for pytorch-kaldi keep `to_do` and `use_cuda` in these attributes.
        for name, value in (("test_flag", not self.training), ("use_cuda", x.is_cuda)):
            if hasattr(self.module, name):
                setattr(self.module, name, value)
        if not self.options.sequential:
            return self._call(x)
        if not self.training:  # the class cannot tell padding from speech, so it gets none
            return torch.cat([self._call(part[:, None])[:, 0] for part in x.split(list(lengths))])
        padded = Packing(lengths, x.device).pad(x.clone()).transpose(0, 1).contiguous()
        out = self._call(padded).transpose(0, 1)
        return Packing(self.output_lengths(lengths), x.device).unpad(out)

    def set_dropout(self, rates: Sequence[float]) -> None:
        if not hasattr(self.module, "set_dropout"):
            raise WerflowError(f"{self.options.class_name} has no method set_dropout(rates).")
        with self._own.running():
            self.module.set_dropout(list(rates))

    def _call(self, x: Tensor) -> Tensor:
        with self._own.running():
            out = self.module(x)
        expected = (*self.output_lengths([len(x)]), *x.shape[1:-1], self.out_dim)
        if not isinstance(out, Tensor) or out.shape != expected:
            actual = tuple(out.shape) if isinstance(out, Tensor) else type(out).__name__
            raise ValueError(f"it returned {actual} for input {tuple(x.shape)}, not {expected}.")
        return out

    def _try_out(self, in_dim: int) -> None:
        """Find a wrong `out_dim` now rather than in training."""
        self.eval()
        with torch.no_grad(), _blame(f"a trial run of {self.options.class_name}"):
            self(torch.zeros(TRIAL_FRAMES, in_dim), [TRIAL_FRAMES])
        self.train()
