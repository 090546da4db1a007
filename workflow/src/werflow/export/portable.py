"""The files that let `werflow_runtime` run an export, with neither torch nor Kaldi."""

import json
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import onnx
import torch
from numpy.typing import NDArray

from werflow.common.errors import WerflowError
from werflow.config.model import SEQUENCE_SCORE_SCALE
from werflow.corpus.audio import opened
from werflow.corpus.features import waveforms
from werflow.export.eight_bits import write_in_8_bits
from werflow.export.search_tables import write_search_tables
from werflow.kaldi.programs import Kaldi
from werflow.models.onnx_graph import OnnxGraph
from werflow.training.acoustic import Acoustic
from werflow.training.header import read_model
from werflow.training.inference import scores
from werflow.training.store import Index, StoredChunk, runs
from werflow_runtime.encoder import ENCODER, OnnxEncoder, front_end
from werflow_runtime.encoder_windows import framed
from werflow_runtime.manifest import FrontEndSettings, Stages
from werflow_runtime.network import NETWORK, OnnxNetwork
from werflow_runtime.phone_set import PhoneSet
from werflow_runtime.rounding import Matrix
from werflow_runtime.search.tables import TABLES
from werflow_runtime.segments import Segment
from werflow_runtime.settings import Features

STORED_ENCODER = "encoder.safetensors"
CHECKED_UTTERANCES, CHECKED_SECONDS = 5, 10
TOLERANCE = 1e-3  # of an utterance's largest value
ROUNDED_TOLERANCE = 0.1  # of a feature's spread. 8 bits move whisper-large's by 0.04, bf16 by 0.06.
SHRUNK_ABOVE = 4_000_000  # bytes of a file whose weights are worth storing in 8 bits
LARGEST_FILE = 2_000_000_000  # bytes of weights, as an ONNX file holds under 2 GiB
SAME_BEST = 0.97  # the share of dev's frames whose best pdf 8-bit weights must leave as it is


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


def _fits(weights: Path) -> bool:
    return weights.stat().st_size <= LARGEST_FILE


def _check_alike(actual: Matrix, expected: Matrix, what: str) -> None:
    allowed = TOLERANCE * np.abs(expected).max()
    if actual.shape != expected.shape or not np.abs(actual - expected).max() <= allowed:
        raise WerflowError(f"its {what} gave other values on dev in ONNX than in torch")


def write_checked_encoder(
    stored: Path, target: Path, features: Features, excerpts: Sequence[Segment], scratch: Path
) -> None:
    """Write an encoder in ONNX, and check it against torch. One that is too large is in 8 bits."""
    from werflow.models.pretrained.encoder import StoredEncoder
    from werflow.models.pretrained.onnx_encoder import write_onnx_encoder

    write_onnx_encoder(stored, exact := scratch / ENCODER)
    (shutil.move if _fits(stored) else write_in_8_bits)(exact, target)
    speech, settings = list(waveforms(excerpts, features.rate)), FrontEndSettings(features=features)
    actual = np.concatenate(list(map(OnnxEncoder(target, settings).states, speech)))
    reference = StoredEncoder(stored, torch.device("cpu"), precision="fp32")
    expected = np.concatenate([reference(framed(samples, features.rate)) for samples in speech])
    if _fits(stored):
        _check_alike(actual, expected, "encoder")
    elif not (actual - expected).std(0).mean() <= ROUNDED_TOLERANCE * expected.std(0).mean():
        raise WerflowError("its encoder fits an ONNX file only in 8 bits, which change it too much")


def check_against_torch(
    network: OnnxNetwork, acoustic: Acoustic, output: str, dev: StoredChunk
) -> None:
    index = Index.load(dev.index)
    for _, table in runs(dev.frames, index, range(len(index.ids))[:CHECKED_UTTERANCES], 1):
        (expected,) = scores(acoustic, table, [len(table)], output)
        actual = network.scores({n: network.normalised(n, table[n]) for n in index.dims})
        _check_alike(actual, expected, "network")


@dataclass(frozen=True)
class PortableModel:
    stages: Stages
    files: Mapping[str, Path]
    """The export's others, by name."""
    tree: Path | None
    phone_set: PhoneSet | None
    dev_table: StoredChunk
    dev_audio: Sequence[Segment]
    """Dev speech, on which the ONNX files are checked."""

    @property
    def _excerpts(self) -> list[Segment]:
        first = self.dev_audio[:CHECKED_UTTERANCES]
        return [replace(u, span=(u.start, min(u.end, u.start + CHECKED_SECONDS))) for u in first]

    def _check_stages(self) -> None:
        front_ends = self.stages.front_ends.values()
        types = {front_end.features.type for front_end in front_ends}
        if any(front_end.fmllr for front_end in front_ends):
            raise WerflowError("it adapts to speakers by fMLLR, which takes Kaldi's programs")
        if "kaldi" in types:
            raise WerflowError("it reads Kaldi's stored features, not audio")
        if "neural" in self.stages.rescorers:
            raise WerflowError("it rescores with a neural LM, which is not written in ONNX")
        networks = read_model(self.files["model.safetensors"], ())[1].model.networks
        if any(network.type == "custom" for network in networks.values()):
            raise WerflowError("it has a network class of its own, which is not written in ONNX")

    def _best_pdfs(self, files: Mapping[str, Path]) -> NDArray[np.intp]:
        """The pdf that the ONNX files score highest, for each frame of the dev excerpts."""
        network, excerpts = OnnxNetwork(files[NETWORK], self.stages), self._excerpts
        streams = {
            name: front_end(settings, files.get(ENCODER))(excerpts, opened)
            for name, settings in self.stages.front_ends.items()
        }
        features = ({n: np.asarray(next(iter(streams[n]))) for n in streams} for _ in excerpts)
        return np.concatenate([np.argmax(scores, axis=1) for scores in network(features)])

    def _shrink(self, files: Mapping[str, Path], scratch: Path) -> None:
        """Store each large file's weights in 8 bits, if the scores on dev hardly change."""
        large = [name for name, path in files.items() if path.stat().st_size > SHRUNK_ABOVE]
        if ENCODER in large and not _fits(self.files[STORED_ENCODER]):
            large.remove(ENCODER)  # it is in 8 bits already
        exact = self._best_pdfs(files) if large else None
        for name in large:
            write_in_8_bits(files[name], smaller := scratch / name)
            same = np.mean(self._best_pdfs({**files, name: smaller}) == exact)
            print(f"{name} in 8 bits keeps the best pdf of {same:.1%} of dev's frames.")
            if same >= SAME_BEST:
                shutil.copyfile(smaller, files[name])

    def _write(self, folder: Path, kaldi: Kaldi) -> None:
        self._check_stages()
        if not self.tree:
            raise WerflowError("its decoding graph was not made by werflow")
        acoustic = Acoustic.load(self.files["model.safetensors"], torch.device("cpu"))
        output, files = self.stages.network.output, {NETWORK: folder / NETWORK}
        files[NETWORK].write_bytes(onnx_model(acoustic, output).SerializeToString())
        network = OnnxNetwork(files[NETWORK], self.stages)
        check_against_torch(network, acoustic, output, self.dev_table)
        for settings in self.stages.front_ends.values():
            if settings.features.type == "encoder" and ENCODER not in files:
                paths = self.files[STORED_ENCODER], files.setdefault(ENCODER, folder / ENCODER)
                write_checked_encoder(*paths, settings.features, self._excerpts, kaldi.scratch)
        self._shrink(files, kaldi.scratch)
        write_search_tables(kaldi, self.files, self.tree, self.phone_set, folder / TABLES)

    def write(self, folder: Path, kaldi: Kaldi) -> str | None:
        """Write the ONNX files and `search.npz`, or else return why the runtime cannot run it."""
        try:
            self._write(folder, kaldi)
        except WerflowError as obstacle:
            for name in (NETWORK, ENCODER):
                (folder / name).unlink(missing_ok=True)
            return str(obstacle)
        return None
