"""Training speed beside pytorch-kaldi's own networks, on noise, in one process.

    python benchmarks/gpu_speed.py PYTORCH_KALDI

Its networks train in a bare loop, without its batching on the host and its wait for each loss, so
the ratios favour it. werflow's time is a whole chunk's, with the capture of its CUDA graphs.
"""

import argparse
import importlib
import sys
from pathlib import Path
from statistics import median

import torch
from torch import nn
from versus import layers

from werflow.tools.gpucheck.speed import CLASSES, RACES, UTTERANCE, Race, our_speed, seconds
from werflow.training.device import computing

STEPS = {"ligru": 3, "mlp": 200}  # in each of its timings


def their_network(race: Race, width: int, device: torch.device) -> nn.Module:
    theirs, kind = importlib.import_module("neural_networks"), "liGRU" if race.recurrent else "MLP"
    options = layers(kind, race.layers, race.size, race.dropout, "relu")
    options |= {"to_do": "train", "use_cuda": str(device.type == "cuda")}
    encoder = getattr(theirs, kind)(options, width)
    output = theirs.MLP(layers("MLP", 1, CLASSES, 0, "softmax"), encoder.out_dim)
    return nn.Sequential(encoder, nn.Flatten(0, -2), output).to(device)


def their_speed(race: Race, device: torch.device) -> float:
    """Frames per second of a bare loop, over one batch that is on the device already."""
    case = race.case(1, "fp32")
    config = case.config("cpu")
    width = case.dims["features"] * (sum(config.model.context.get("features", ())) + 1)
    shape = (UTTERANCE,) * race.recurrent + (int(config.train.batch_size),)
    network, inputs = their_network(race, width, device), torch.randn(*shape, width, device=device)
    labels = torch.randint(CLASSES, shape, device=device).flatten()
    optimizer = (torch.optim.RMSprop if race.recurrent else torch.optim.SGD)(
        network.parameters(), 0.0004
    )

    def train(steps: int) -> None:
        for _ in range(steps):
            optimizer.zero_grad()
            nn.functional.nll_loss(network(inputs), labels).backward()
            optimizer.step()

    train(1)
    steps = STEPS[race.preset]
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
            theirs = median(their_speed(race, device) for _ in repeats)
        print(f"{name}  pytorch-kaldi {theirs:,.0f} frames/s", flush=True)
        for precision in ("fp32", "tf32", "bf16") if args.device == "cuda" else ("fp32",):
            ours = median(our_speed(race, args.device, 1, precision) for _ in repeats)
            print(
                f"{name}  {precision} {ours:,.0f} frames/s, {ours / theirs:.1f} times", flush=True
            )


if __name__ == "__main__":
    main()
