"""The networks that are compared, in terms that every side is configured from."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import TypeAdapter

from werflow.common.files import write_json
from werflow.config.load import DEFAULT_FILE
from werflow.config.recognition import Decode, Score
from werflow.tools.bench.versus.corpus import GRAPH, alignments_of, link
from werflow.tools.bench.versus.setup import Setup

CHUNKS = 4
MAX_LENGTH = 1000
RMSPROP_ALPHA = 0.95
FEATURE_WIDTH = 39
# The search of most of pytorch-kaldi's cfgs. At 0.1, decoding a weak model outlasts its training.
DECODE = Decode(acoustic_scale=0.2)
SCORE = Score(lm_weights=[2, 3, 4, 5, 6, 8, 10, 12, 15, 18], penalties=[0])


@dataclass(frozen=True)
class System:
    """ReLU and batch norm in each layer, then a softmax. A liGRU is bidirectional."""

    kind: Literal["mlp", "ligru"]
    layers: int
    size: int
    device: Literal["cpu", "cuda"] = "cpu"
    decode: Decode = DECODE
    seed: int = 1234

    def as_json(self) -> str:
        return TypeAdapter(System).dump_json(self).decode()

    @classmethod
    def from_json(cls, text: str) -> "System":
        return TypeAdapter(cls).validate_json(text)

    @property
    def recurrent(self) -> bool:
        return self.kind == "ligru"

    @property
    def context(self) -> int:
        return 0 if self.recurrent else 5

    @property
    def dropout(self) -> float:
        return 0.2 if self.recurrent else 0.15

    @property
    def batch_size(self) -> int:
        return 8 if self.recurrent else 128

    @property
    def optimizer(self) -> str:
        return "rmsprop" if self.recurrent else "sgd"

    @property
    def rate(self) -> float:
        return 0.0004 if self.recurrent else 0.08

    def operations(self, outputs: int) -> int:
        """The floating-point operations in the matrix products that train on one frame.

        A product is made three times: forwards, and back to the weights and to its input. The
        features need no gradient.

        >>> System("mlp", 2, 10).operations(5) == 2 * (2 * 429 * 10 + 3 * 10 * 10 + 3 * 10 * 5)
        True
        """
        width = 2 * self.size if self.recurrent else self.size
        first = FEATURE_WIDTH * (1 + 2 * self.context) * width
        later = (self.layers - 1) * width * width + width * outputs
        recurrence = self.layers * width * width if self.recurrent else 0
        return 2 * (2 * first + 3 * (later + recurrence))

    def configure(self, setup: Setup, experiment: Path, folder: Path, **train: Any) -> None:
        """Make `folder` a working folder that trains this system on the experiment."""
        link(experiment, folder, ("data", "exp"))
        sets: dict[str, dict[str, Any]] = {
            name: {"dir": f"data/{name}", "chunks": CHUNKS if name == "train" else setup.threads}
            for name in ("train", "dev", "test")
        }
        for name in ("train", "dev"):
            sets[name]["alignments"] = alignments_of(name)
        encoder = {"layers": self.layers, "size": self.size, "dropout": self.dropout}
        options = {"alpha": RMSPROP_ALPHA} if self.recurrent else {}
        train |= {"epochs": setup.epochs, "batch_size": self.batch_size, "max_length": MAX_LENGTH}
        train |= {"lr": self.rate, "optimizer": {"type": self.optimizer, **options}}
        model = {"preset": self.kind, "networks": {"encoder": encoder}}
        config = {"datasets": sets, "graph": GRAPH, "seed": self.seed, "device": self.device}
        config |= {"model": model, "train": train | {"threads": setup.threads}}
        recognition = {"decode": self.decode.model_dump(), "score": SCORE.model_dump()}
        write_json(folder / DEFAULT_FILE, config | recognition)
