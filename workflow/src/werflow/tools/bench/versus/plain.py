"""The baseline where there is no pytorch-kaldi: a system in everyday PyTorch, step by step.

As a program it trains, validates and decodes in a folder that has the experiment's files.
"""

import gzip
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

from werflow.common.files import write_json
from werflow.decoding.search import decode_scores
from werflow.features.transforms import add_deltas
from werflow.kaldi import install
from werflow.kaldi.ark import read_ark, write_ark
from werflow.kaldi.programs import Kaldi
from werflow.kaldi.transitions import read_transitions
from werflow.kaldi.vectors import read_vectors
from werflow.tools.bench.versus.corpus import GRAPH, alignments_of
from werflow.tools.bench.versus.system import RMSPROP_ALPHA, System
from werflow.tools.gpucheck.baseline import plain_network

MODEL = f"{alignments_of('train')}/final.mdl"
PADDING = -100  # the label that cross_entropy ignores

Utterances = dict[str, Tensor]
Batches = Iterator[tuple[Tensor, Tensor]]


def network(system: System, width: int, outputs: int) -> nn.Module:
    shape = system.recurrent, system.layers, system.size, system.dropout
    return plain_network(*shape, width, outputs).to(system.device)


def _features(system: System, name: str) -> Utterances:
    """The experiment's features have lost their speakers' means already."""
    found, offsets = {}, np.arange(-system.context, system.context + 1)
    for key, static in read_ark(f"data/{name}/feats.ark"):
        rows = (np.arange(len(static))[:, None] + offsets).clip(0, len(static) - 1)
        found[key] = torch.from_numpy(add_deltas(static, 2)[rows]).flatten(1).to(system.device)
    return found


def _labels(system: System, name: str) -> Utterances:
    pdfs = read_transitions(MODEL).labels("pdf")
    aligned = (
        each for path in Path(alignments_of(name)).glob("*.gz") for each in read_vectors(path)
    )
    return {key: torch.from_numpy(pdfs[ids]).long().to(system.device) for key, ids in aligned}


def _batches(system: System, features: Utterances, labels: Utterances) -> Batches:
    keys, size = sorted(labels, key=lambda key: (len(labels[key]), key)), system.batch_size
    if system.recurrent:
        groups = [keys[first : first + size] for first in range(0, len(keys), size)]
        for number in torch.randperm(len(groups)).tolist():
            inputs = pad_sequence([features[key] for key in groups[number]])
            yield inputs, pad_sequence([labels[k] for k in groups[number]], padding_value=PADDING)
    else:
        inputs, targets = (torch.cat([each[key] for key in keys]) for each in (features, labels))
        for rows in torch.randperm(len(inputs)).tensor_split(-(-len(inputs) // size)):
            yield inputs[rows], targets[rows]


def _pass(model: nn.Module, batches: Batches, optimizer: torch.optim.Optimizer | None) -> float:
    """The frame error."""
    wrong = frames = 0.0
    model.train(optimizer is not None)
    for inputs, targets in batches:
        with torch.set_grad_enabled(model.training):
            scores, targets = model(inputs).flatten(0, -2), targets.flatten()
        if optimizer:
            optimizer.zero_grad()
            cross_entropy(scores, targets).backward()
            optimizer.step()
        real = targets != PADDING
        wrong += (real & (scores.argmax(1) != targets)).sum().item()
        frames += real.sum().item()
    return wrong / frames


def _train(system: System, model: nn.Module, sets: dict[str, Utterances], epochs: int) -> float:
    """The seconds of training alone."""
    labels = {name: _labels(system, name) for name in ("train", "dev")}
    optimizer: torch.optim.Optimizer = (
        torch.optim.RMSprop(model.parameters(), system.rate, RMSPROP_ALPHA)
        if system.recurrent
        else torch.optim.SGD(model.parameters(), system.rate)
    )
    seconds, before = 0.0, np.inf
    for _ in range(epochs):
        started = time.monotonic()
        _pass(model, _batches(system, sets["train"], labels["train"]), optimizer)
        seconds += time.monotonic() - started
        error = _pass(model, _batches(system, sets["dev"], labels["dev"]), None)
        if before - error < 0.001 * error:
            optimizer.param_groups[0]["lr"] /= 2
        before = error
    return seconds


@torch.no_grad()
def _decode(system: System, model: nn.Module, spoken: Utterances, priors: Tensor, to: Path) -> None:
    def scores(x: Tensor) -> Tensor:
        return (model(x[:, None])[:, 0] if system.recurrent else model(x)).log_softmax(1) - priors

    to.mkdir()
    write_ark(to / "scores.ark", ((key, scores(x).cpu().numpy()) for key, x in spoken.items()))
    files = Path(MODEL), Path(GRAPH, "HCLG.fst"), to / "scores.ark", to / "lat"
    kaldi = Kaldi(install.locate(), to)
    decode_scores(kaldi, system.decode, *files)
    (to / "lat.1.gz").write_bytes(gzip.compress((to / "lat").read_bytes(), 0))


def main(system: System, epochs: int) -> None:
    torch.manual_seed(system.seed)
    sets = {name: _features(system, name) for name in ("train", "dev", "test")}
    std, mean = torch.std_mean(torch.cat(list(sets["train"].values())), 0)
    sets = {name: {key: (x - mean) / std for key, x in sets[name].items()} for name in sets}
    outputs = read_transitions(MODEL).size("pdf")
    model = network(system, len(mean), outputs)
    write_json("training_seconds.json", _train(system, model, sets, epochs))
    counts = torch.cat(list(_labels(system, "train").values())).bincount(minlength=outputs) + 0.5
    for name in ("dev", "test"):
        _decode(system, model, sets[name], (counts / counts.sum()).log(), Path(name))


if __name__ == "__main__":
    main(System.from_json(sys.argv[1]), int(sys.argv[2]))
