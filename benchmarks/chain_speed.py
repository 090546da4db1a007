"""Frames per CPU second of LF-MMI training, beside `nnet3-chain-train`, on one thread.

    python benchmarks/chain_speed.py WORK_FOLDER [--experiment default] [--utterances 100]

The folder holds a finished `model: chain`. Both sides train a TDNN-F of its size on the same
filterbanks, with its tree and denominator. Kaldi gets the shape of batch that its recipes use and
werflow's too, and its examples are made beforehand.
"""

import argparse
import contextlib
import re
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from common import cpu_seconds

from werflow.common import tensors
from werflow.config.epoch import Epoch
from werflow.config.experiment import Experiment
from werflow.config.load import load, resolve
from werflow.hmm.chain import Lattices, write_supervision
from werflow.hmm.stages import GmmFiles
from werflow.kaldi import install
from werflow.kaldi.ark import write_ark
from werflow.kaldi.chain import DenominatorGraph
from werflow.kaldi.programs import Kaldi
from werflow.models.tdnnf import Tdnnf, TdnnfLayer
from werflow.pipeline.build import build
from werflow.training import loop, store
from werflow.training.acoustic import STATISTICS, Acoustic, Frames
from werflow.training.device import computing
from werflow.training.header import (
    read_model,
)
from werflow.training.optimizers import Optimizers

KALDI_BATCH = 64, 150  # pieces, and the frames of each
AFFINE = "type=NaturalGradientAffineComponent max-change=0.75"


def _node(name: str, source: str, component: str) -> str:
    return (
        f"component name={name} {component}\n"
        f"component-node name={name} component={name} input={source}\n"
    )


def _activated(name: str, size: int) -> str:
    relu = _node(f"{name}.relu", name, f"type=RectifiedLinearComponent dim={size}")
    return relu + _node(f"{name}.norm", f"{name}.relu", f"type=BatchNormComponent dim={size}")


def nnet3_config(acoustic: Acoustic, left: int, right: int) -> Iterator[str]:
    """What Kaldi's `tdnnf-layer` expands to, between the preset's entry and its two outputs."""
    encoder, hidden = acoustic.model.networks["encoder"], acoustic.model.widths["hidden"]
    assert isinstance(encoder, Tdnnf)
    inputs, size = acoustic.header.dims["features"], encoder.out_dim
    spliced = ", ".join(f"Offset(input, {offset})" for offset in range(-left, right + 1))
    yield f"input-node name=input dim={inputs}\n"
    entry = f"{AFFINE} input-dim={inputs * (left + 1 + right)} output-dim={size}"
    yield _node("entry", f"Append({spliced})", entry) + _activated("entry", size)
    below = "entry.norm"
    for number, layer in enumerate(encoder.layers):
        assert isinstance(layer, TdnnfLayer)
        name, narrow, step = f"f{number}", layer.narrow.out_features, 3 * layer.dilation
        tdnn = "type=TdnnComponent max-change=0.75 input-dim={} output-dim={} time-offsets={}"
        first = tdnn.format(size, narrow, f"-{step},0" if step else 0)
        yield _node(f"{name}.narrow", below, f"{first} use-bias=false orthonormal-constraint=-1")
        yield _node(name, f"{name}.narrow", tdnn.format(narrow, size, f"0,{step}" if step else 0))
        yield _activated(name, size)
        dropout = f"type=GeneralDropoutComponent dim={size} dropout-proportion=0.1 continuous=true"
        yield _node(f"{name}.drop", f"{name}.norm", dropout)
        total = f"Sum(Scale({encoder.bypass}, {below}), {name}.drop)"
        yield _node(below := f"{name}.sum", total, f"type=NoOpComponent dim={size}")
    pdfs = acoustic.header.sizes["pdf"]
    yield _node("prefinal", below, f"{AFFINE} input-dim={size} output-dim={hidden}")
    yield _node("hidden", "prefinal", f"type=BatchNormComponent dim={hidden}")
    for head in ("scores", "xent"):
        yield _node(head, "hidden", f"{AFFINE} input-dim={hidden} output-dim={pdfs}")
    yield _node("posteriors", "xent", f"type=LogSoftmaxComponent dim={pdfs}")
    yield "output-node name=output input=scores\noutput-node name=output-xent input=posteriors\n"


def write_graphs(kaldi: Kaldi, acoustic: Acoustic) -> None:
    """`den.fst`, and `any.fst`, with which examples must be composed."""
    graph = DenominatorGraph(**tensors.under("denominator", acoustic.statistics))
    arcs = zip(graph.sources, graph.targets, graph.pdfs + 1, graph.probabilities, strict=True)
    pdfs = range(1, acoustic.header.sizes["pdf"] + 1)
    lines = {
        "den": [f"{source} {target} {n} {n} {-np.log(p)}" for source, target, n, p in arcs],
        "any": [*(f"0 0 {n} {n}" for n in pdfs), "0"],
    }
    for name, each in lines.items():
        (text := kaldi.scratch / name).write_text("\n".join([*each, ""]))
        kaldi.run(["fstcompile", text, text.with_suffix(".fst")])


def kaldi_speed(kaldi: Kaldi, reach: int, pieces: int, frames: int) -> float:
    scratch = kaldi.scratch
    options = [f"--{side}-context={reach}" for side in ("left", "right")]
    options += [f"--num-frames={frames}", "--frame-subsampling-factor=3"]
    files = [scratch / "any.fst", f"ark:{scratch}/features", f"ark:{scratch}/supervision", "ark:-"]
    kaldi.run(
        ["nnet3-chain-get-egs", *options, *files],
        ["nnet3-chain-merge-egs", f"--minibatch-size={pieces}", "ark:-", f"ark:{scratch}/egs"],
    )
    trained = (scratch / "egs").read_bytes().count(b"<Nnet3ChainEg>") * pieces * frames
    options = ["--use-gpu=no", "--xent-regularize=0.1", "--leaky-hmm-coefficient=0.1"]
    files = [scratch / "net", scratch / "den.fst", f"ark:{scratch}/egs", scratch / "trained"]
    started = cpu_seconds()
    kaldi.run(["nnet3-chain-train", *options, *files])
    return trained / (cpu_seconds() - started)


def our_speed(acoustic: Acoustic, frames: Frames, lengths: np.ndarray, epoch: Epoch) -> float:
    model, started = acoustic.model.train(), time.process_time()
    batches, optimizers = (
        loop.prepare(model, lengths, epoch, 1),
        Optimizers(model, epoch.networks, {}),
    )
    loop.train(model, optimizers, frames, batches, epoch.rates, epoch, 1, lambda *_: None)
    return lengths.sum() / (time.process_time() - started)


def plain_tdnnf(config: Experiment, checkpoint: Path) -> tuple[Acoustic, Epoch]:
    """The preset as it is for given features, which go straight into the TDNN-F."""
    given = {"datasets": {"train": "a", "dev": "b"}, "features": "kaldi"}
    sizes = {name: config.model.networks[name].model_dump() for name in ("encoder", "prefinal")}
    batches = config.train.model_dump(include={"batch_size", "max_length"})
    given |= {"model": {"preset": "chain", "networks": sizes}, "train": batches}
    plain = resolve(given).experiments["default"]
    statistics, header = read_model(checkpoint, STATISTICS)
    dims = {"features": header.dims["features"]}
    header = header.model_copy(update={"model": plain.model, "dims": dims})
    return Acoustic.create(header, statistics), Epoch.of(plain, 1, 1)


def compare(kaldi: Kaldi, name: str, utterances: int) -> None:
    config, work = build(load()).corpora[name].config, Path("results/work", name)
    chunk = min(work.glob("chunks/train/*.bin"))
    index = store.Index.load(chunk.with_suffix(".json"))
    members = np.flatnonzero(index.labelled)[:utterances]
    spans = index.spans()[members]
    table, lengths = store.gather([chunk], index.row, spans), spans[:, 2]
    with computing("cpu", 1):
        acoustic, epoch = plain_tdnnf(config, work / "checkpoints/start.safetensors")
        targets = store.gather_targets([chunk], "lfmmi", spans)
        frames = Frames(acoustic, table, lengths.tolist(), targets)
        ours = our_speed(acoustic, frames, lengths, epoch)
    print(f"werflow, {epoch.batch_size} x {epoch.max_length}: {ours:.0f} frames a second")

    matrices = np.split(frames.features["features"].numpy(), np.cumsum(lengths)[:-1])
    write_ark(kaldi.scratch / "features", zip(np.array(index.ids)[members], matrices, strict=True))
    (gmm,) = work.glob(f"**/{config.last_stage}/final.mdl")
    lattices = work / f"sequence/lattices/train/{chunk.stem}.lat"
    chain = GmmFiles(work / "sequence/chain/final.mdl", work / "sequence/chain/tree")
    phone_lm, supervision = work / "sequence/phone_lm.fst", kaldi.scratch / "supervision"
    write_supervision(kaldi, Lattices(lattices, gmm), chain, phone_lm, supervision, 3)
    write_graphs(kaldi, acoustic)
    context = acoustic.model.config.context["features"]
    (kaldi.scratch / "config").write_text("".join(nnet3_config(acoustic, *context)))
    kaldi.run(["nnet3-init", kaldi.scratch / "config", kaldi.scratch / "net"])
    said = kaldi.run(["nnet3-info", kaldi.scratch / "net"])
    reach = max(map(int, re.findall(r"^(?:left|right)-context: (\d+)", said, re.M)))
    for shape in (KALDI_BATCH, (epoch.batch_size, epoch.max_length or 0)):
        theirs = kaldi_speed(kaldi, reach, *shape)
        print(f"Kaldi, {shape[0]} x {shape[1]}: {theirs:.0f}, or 1 / {ours / theirs:.2f} of that")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--experiment", default="default")
    parser.add_argument("--utterances", type=int, default=100)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(given.work):
        compare(Kaldi(install.locate(), Path(scratch)), given.experiment, given.utterances)


if __name__ == "__main__":
    main()
