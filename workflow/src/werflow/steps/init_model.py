"""The checkpoint that training starts from."""

import torch

from werflow.data import tensors
from werflow.errors import WerflowError
from werflow.kaldi.vectors import read_counts
from werflow.steps.task import Task
from werflow.training.acoustic import STATISTICS, Acoustic
from werflow.training.device import computing


def run(task: Task) -> None:
    statistics, shapes = tensors.load(task.inputs["statistics"], STATISTICS)
    for label, path in task.inputs["counts"].items():
        counts, size = read_counts(path), shapes["sizes"][label]
        if len(counts) != size:
            raise WerflowError(f"{path} has {len(counts)} counts, but {label!r} has {size} labels.")
        statistics[f"counts.{label}"] = counts
    header = shapes | {key: task.settings[key] for key in ("model", "features")}
    with computing("cpu", threads=1):
        torch.manual_seed(task.settings["seed"])
        acoustic = Acoustic.create(header, statistics)
    for network, path in task.inputs["pretrained"].items():
        acoustic.adopt(network, path)
    acoustic.save(task.outputs["checkpoint"])
