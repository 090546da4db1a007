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

import torch
from torch import nn
from torch.nn.functional import cross_entropy
from versus import layers

from werflow.tools.gpucheck.speed import CLASSES, RACES, UTTERANCE, Race, our_speed, seconds
from werflow.tools.gpucheck.trial import WIDTH
from werflow.training.device import computing

PLAIN_STEPS = {"ligru": 4, "mlp": 300}
SPLICED = 11  # frames that the `mlp` preset reads at once


def their_speed(race: Race, device: torch.device) -> float:
    """Frames per second of a bare loop, over one batch that is on the device already."""
    theirs, kind = importlib.import_module("neural_networks"), "liGRU" if race.recurrent else "MLP"
    shape = (UTTERANCE, 8, WIDTH) if race.recurrent else (128, WIDTH * SPLICED)
    options = layers(kind, race.layers, race.size, race.dropout, "relu")
    options |= {"to_do": "train", "use_cuda": str(device.type == "cuda")}
    encoder = getattr(theirs, kind)(options, shape[-1])
    output = theirs.MLP(layers("MLP", 1, CLASSES, 0, "linear"), encoder.out_dim)
    model = nn.Sequential(encoder, nn.Flatten(0, -2), output).to(device)
    method = torch.optim.RMSprop if race.recurrent else torch.optim.SGD
    optimizer, steps = method(model.parameters(), 0.0004), PLAIN_STEPS[race.preset]
    inputs = torch.randn(shape, device=device)
    labels = torch.randint(CLASSES, shape[:-1], device=device).flatten()

    def train(steps: int) -> None:
        for _ in range(steps):
            optimizer.zero_grad()
            cross_entropy(model(inputs), labels).backward()
            optimizer.step()

    train(1)
    return steps * len(labels) / seconds(lambda: train(steps), device)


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
            theirs = statistics.median(their_speed(race, device) for _ in repeats)
        print(f"{name}  pytorch-kaldi {theirs:,.0f} frames/s")
        for precision in ("fp32", "tf32", "bf16") if args.device == "cuda" else ("fp32",):
            ours = statistics.median(our_speed(race, args.device, 1, precision) for _ in repeats)
            print(f"{name}  {precision} {ours:,.0f} frames/s, {ours / theirs:.1f} times")


if __name__ == "__main__":
    main()
