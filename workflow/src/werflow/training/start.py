"""The checkpoint that training starts from."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from werflow.common import tensors
from werflow.common.errors import WerflowError
from werflow.config.model import ModelConfig
from werflow.kaldi.vectors import read_counts
from werflow.training.acoustic import STATISTICS, Acoustic
from werflow.training.device import computing
from werflow.training.header import (
    ModelHeader,
    StreamSettings,
)
from werflow.training.seeds import seed_everything


def init_model(
    model: ModelConfig,
    out: Path,
    *,
    features: dict[str, StreamSettings],
    seed: int,
    statistics: str | Path,
    counts: Mapping[str, str | Path],
    pretrained: Mapping[str, str | Path],
    denominator: str | Path | None = None,
) -> None:
    """Write the first checkpoint. `features` has each stream's settings, for the header.

    `counts` replace the counted priors of label streams, and `pretrained` the weights of networks.
    LF-MMI's `denominator` graph travels in every checkpoint.
    """
    arrays, shapes = tensors.load(statistics, STATISTICS)
    for label, path in counts.items():
        given, size = read_counts(path), shapes["sizes"][label]
        if len(given) != size:
            raise WerflowError(f"{path} has {len(given)} counts, but {label!r} has {size} labels.")
        arrays[f"counts.{label}"] = given
    if denominator:
        graph, about = tensors.load(denominator)
        arrays |= {f"denominator.{key}": array for key, array in graph.items()}
        arrays["silence.pdfs"] = np.array(about.get("silence", []), np.int32)
    header = ModelHeader(model=model, features=features, **shapes)
    with computing("cpu", threads=1):
        seed_everything(seed)
        acoustic = Acoustic.create(header, arrays)
    for network, path in pretrained.items():
        acoustic.adopt(network, path)
    acoustic.save(out)
