#!/usr/bin/env python
"""Training speed beside pytorch-kaldi's own networks, on noise, in one process.

Its networks train in a bare loop, without its batching on the host and its wait for each loss, so
the ratios favour it. werflow's time is a whole chunk's, with the capture of its CUDA graphs.
"""

import argparse
import importlib
import statistics
import sys
from pathlib import Path

from torch import nn

from werflow.tools.gpucheck.speed import CLASSES, RACES, Race, our_speed, plain_speed
from werflow.training.device import computing


def options(prefix: str, depth: int, size: int, dropout: float, activation: str) -> dict[str, str]:
    each = {"lay": size, "drop": dropout, "act": activation, "use_laynorm": False}
    each["use_batchnorm"] = activation == "relu"
    found = {key: ",".join([str(value)] * depth) for key, value in each.items()}
    found |= dict.fromkeys(["use_laynorm_inp", "use_batchnorm_inp"], "False")
    found |= dict.fromkeys(["bidir", "orthinit"], "True")
    return {f"{prefix}_{key}": value for key, value in found.items()}


def their_network(race: Race, device: str) -> nn.Module:
    theirs = importlib.import_module("neural_networks")
    kind, prefix = (theirs.liGRU, "ligru") if race.recurrent else (theirs.MLP, "dnn")
    layers = options(prefix, race.layers, race.size, race.dropout, "relu")
    encoder = kind(layers | {"to_do": "train", "use_cuda": str(device == "cuda")}, race.width)
    output = theirs.MLP(options("dnn", 1, CLASSES, 0, "linear"), encoder.out_dim)
    return nn.Sequential(encoder, nn.Flatten(0, -2), output)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="of pytorch-kaldi")
    parser.add_argument("--device", choices=RACES, default="cuda")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    sys.path.append(str(args.checkout))
    importlib.import_module("setuptools")  # for its distutils, which Python 3.12 lacks
    for race in RACES[args.device]:
        name, repeats = f"{race.preset} {race.layers}x{race.size}", range(args.repeats)
        with computing(args.device, 1) as device:
            network = their_network(race, args.device)
            theirs = statistics.median(plain_speed(race, network, device) for _ in repeats)
        print(f"{name}  pytorch-kaldi {theirs:,.0f} frames/s")
        for precision in ("fp32", "tf32", "bf16") if args.device == "cuda" else ("fp32",):
            ours = statistics.median(our_speed(race, args.device, 1, precision) for _ in repeats)
            print(f"{name}  {precision} {ours:,.0f} frames/s, {ours / theirs:.1f} times")


if __name__ == "__main__":
    main()
