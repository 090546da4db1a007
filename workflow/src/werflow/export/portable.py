"""The files that let `werflow_runtime` run an export, with neither torch nor Kaldi."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import torch

from werflow.common.errors import WerflowError
from werflow.config.model import SEQUENCE_SCORE_SCALE
from werflow.export.search_tables import write_search_tables
from werflow.kaldi.programs import Kaldi
from werflow.models.onnx_graph import OnnxGraph
from werflow.training.acoustic import Acoustic
from werflow.training.header import read_model
from werflow.training.inference import scores
from werflow.training.store import Index, StoredChunk, runs
from werflow_runtime.manifest import Stages
from werflow_runtime.network import NETWORK, OnnxNetwork
from werflow_runtime.phone_set import PhoneSet
from werflow_runtime.search.tables import TABLES

CHECKED_UTTERANCES = 5
TOLERANCE = 1e-3  # of an utterance's largest score


def onnx_model(acoustic: Acoustic, output: str) -> onnx.ModelProto:
    """From normalised features to the scores that the decoder reads."""
    graph, model, streams = OnnxGraph(), acoustic.model, acoustic.header.dims
    result = graph.forward(model, streams, output)
    if label := model.config.outputs[output].priors:
        result = graph.add("Sub", result, acoustic.log_priors(label))
    if model.objective != "frames":
        result = graph.add("Mul", result, float(SEQUENCE_SCORE_SCALE))
    proto = graph.finished(streams, result)
    for stream in streams:
        statistics = [acoustic.statistics[f"{name}.{stream}"].tolist() for name in ("mean", "std")]
        proto.metadata_props.add(key=stream, value=json.dumps(statistics))
    return proto


def check_against_torch(
    network: OnnxNetwork, acoustic: Acoustic, output: str, dev: StoredChunk
) -> None:
    index = Index.load(dev.index)
    for _, table in runs(dev.frames, index, range(len(index.ids))[:CHECKED_UTTERANCES], 1):
        (expected,) = scores(acoustic, table, [len(table)], output)
        actual = network.scores({n: network.normalised(n, table[n]) for n in index.dims})
        allowed = TOLERANCE * np.abs(expected).max()
        if actual.shape != expected.shape or not np.abs(actual - expected).max() <= allowed:
            raise WerflowError("its network gave other scores on dev in ONNX than in torch")


@dataclass(frozen=True)
class PortableModel:
    stages: Stages
    files: Mapping[str, Path]
    """The export's others, by name."""
    tree: Path | None
    phone_set: PhoneSet | None

    def _check_stages(self) -> None:
        front_ends = self.stages.front_ends.values()
        types = {front_end.features.type for front_end in front_ends}
        if any(front_end.fmllr for front_end in front_ends):
            raise WerflowError("it adapts to speakers by fMLLR, which takes Kaldi's programs")
        if "kaldi" in types:
            raise WerflowError("it reads Kaldi's stored features, not audio")
        if "encoder" in types:
            raise WerflowError("it has a pretrained encoder, which is not written in ONNX")
        if "neural" in self.stages.rescorers:
            raise WerflowError("it rescores with a neural LM, which is not written in ONNX")
        networks = read_model(self.files["model.safetensors"], ())[1].model.networks
        if any(network.type == "custom" for network in networks.values()):
            raise WerflowError("it has a network class of its own, which is not written in ONNX")

    def _write(self, folder: Path, dev: StoredChunk, kaldi: Kaldi) -> None:
        self._check_stages()
        if not self.tree:
            raise WerflowError("its decoding graph was not made by werflow")
        acoustic = Acoustic.load(self.files["model.safetensors"], torch.device("cpu"))
        output = self.stages.network.output
        (folder / NETWORK).write_bytes(onnx_model(acoustic, output).SerializeToString())
        check_against_torch(OnnxNetwork(folder / NETWORK, self.stages), acoustic, output, dev)
        write_search_tables(kaldi, self.files, self.tree, self.phone_set, folder / TABLES)

    def write(self, folder: Path, dev: StoredChunk, kaldi: Kaldi) -> str | None:
        """Write `model.onnx` and `search.npz`, or else return why the runtime cannot run it."""
        try:
            self._write(folder, dev, kaldi)
        except WerflowError as obstacle:
            (folder / NETWORK).unlink(missing_ok=True)
            return str(obstacle)
        return None
