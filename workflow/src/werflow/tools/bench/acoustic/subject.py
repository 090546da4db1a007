"""The model that is measured, from a preset, a config, a checkpoint or an export."""

import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import torch

from werflow.common.errors import WerflowError, suggest
from werflow.config.data import Features
from werflow.config.experiment import Experiment
from werflow.config.load import load, resolve
from werflow.config.merge import merge
from werflow.config.model import ModelConfig
from werflow.export.network import TorchContext, load_network
from werflow.export.opening import open_export
from werflow.tools.bench.catalogue import DEFAULT_MODEL, UNTRAINED, model_kind, stored_chunks
from werflow.tools.bench.settings import AcousticSettings
from werflow.tools.bench.spec import Spec
from werflow.training.acoustic import Acoustic
from werflow.training.device import computing
from werflow.training.header import (
    ModelHeader,
    read_model,
)
from werflow.training.seeds import seed_everything
from werflow.training.store import Index

SAMPLES_PER_FRAME = 160
UTTERANCES_PER_BATCH = 8
# A config must name its sets, though none is read here.
_NO_DATA = {"datasets": {"train": "-", "dev": "-"}}


def _changes(spec: Spec, settings: AcousticSettings) -> dict[str, Any]:
    changes = settings.model_dump(include={"seed", "model", "train"}, exclude_unset=True)
    batches = spec.mode == "training" and spec.batch_size
    return merge(changes, {"train": {"batch_size": spec.batch_size}} if batches else {})


def described(spec: Spec, settings: AcousticSettings) -> Experiment:
    """The experiment of a preset or a config file."""
    changes = _changes(spec, settings)
    if spec.model and model_kind(spec.model) == "config":
        experiments = load([spec.model], changes).experiments
    else:
        preset = _NO_DATA | {"model": spec.model or DEFAULT_MODEL}
        experiments = resolve(merge(preset, changes)).experiments
    name = settings.experiment or next(iter(experiments))
    if name not in experiments or (len(experiments) > 1 and not settings.experiment):
        hint = suggest(settings.experiment or "", experiments)
        raise WerflowError(f"{spec.model}: choose an experiment with experiment=NAME.{hint}")
    return experiments[name]


def experiment_of(spec: Spec, settings: AcousticSettings, model: ModelConfig) -> Experiment:
    """The experiment to train with. A stored model gets the config's defaults."""
    if model_kind(spec.model) in UNTRAINED:
        return described(spec, settings)
    values = _NO_DATA | {
        "model": model.model_dump(mode="json", by_alias=True),
        "streams": {name: {} for name in model.feature_streams},
        "labels": {name: {} for name in model.label_streams},
        "train": {"batch_size": UTTERANCES_PER_BATCH} if model.sequential else {},
    }
    return next(iter(resolve(merge(values, _changes(spec, settings))).experiments.values()))


def _width(stream: Features) -> int:
    samples = stream.sample_rate // 100 if stream.sample_rate else SAMPLES_PER_FRAME
    static = {"waveform": samples, "fbank": stream.bins}.get(stream.type, stream.cepstra)
    return static * (stream.deltas + 1)


def _untrained(spec: Spec, settings: AcousticSettings) -> Acoustic:
    config = described(spec, settings)
    dims = {name: settings.dim or _width(stream) for name, stream in config.feature_streams.items()}
    sizes = dict.fromkeys(config.label_streams, settings.labels)
    statistics = {}
    if spec.data:
        index = Index.load(stored_chunks(spec.data)[0].index)
        dims = {name: index.dims.get(name, dim) for name, dim in dims.items()}
        sizes = {name: index.sizes.get(name, size) for name, size in sizes.items()}
        for name, moments in index.moments.items():
            mean, square = np.array(moments)[:, :-1] / moments[0][-1]
            statistics[f"mean.{name}"] = mean.astype(np.float32)
            statistics[f"std.{name}"] = np.sqrt(np.maximum(square - mean**2, 1e-12), dtype="f4")
    for name, dim in dims.items():
        statistics.setdefault(f"mean.{name}", np.zeros(dim, np.float32))
        statistics.setdefault(f"std.{name}", np.ones(dim, np.float32))
    statistics |= {f"counts.{name}": np.ones(size) for name, size in sizes.items()}
    seed_everything(config.seed)
    return Acoustic.create(ModelHeader(model=config.model, dims=dims, sizes=sizes), statistics)


def _checkpoint(spec: Spec, device: torch.device) -> Acoustic:
    arrays, header = read_model(str(spec.model))
    libraries = header.model.user_libraries
    if libraries and not spec.trust_code:
        raise WerflowError(
            f"{spec.model}: this model runs Python code of its own ({libraries[0]}). If you trust "
            "its source, add --trust-code."
        )
    return Acoustic.from_arrays(arrays, header, device)


def loaded(spec: Spec, settings: AcousticSettings, resources: ExitStack) -> Acoustic:
    kind = model_kind(spec.model)
    device = resources.enter_context(computing(spec.device, torch.get_num_threads()))
    if kind == "export":
        scratch = Path(resources.enter_context(tempfile.TemporaryDirectory(prefix="werflow-")))
        context = TorchContext(str(device), torch.get_num_threads(), scratch / "code")
        acoustic = load_network(open_export(str(spec.model)).verified(), context, spec.trust_code)
        resources.enter_context(context())
        return acoustic
    if kind == "checkpoint":
        return _checkpoint(spec, device)
    acoustic = _untrained(spec, settings)
    acoustic.model.to(device)
    acoustic.device = device
    return acoustic
