"""A pretrained encoder's CPU seconds for each second of speech, in float32 and in int8."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from werflow.features.streams import FeatureSource
from werflow.pretrained import hub
from werflow.pretrained.architecture import chosen_layers, family
from werflow.pretrained.catalogue import EXTRACTOR
from werflow.pretrained.encoder import Encoder, write_encoder
from werflow.pretrained.waveforms import RATE, read_waveforms


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help="a hub name or a folder")
    parser.add_argument("audio", nargs="+")
    given = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # as every job does
    folder = hub.locate(hub.Wanted(given.name, [EXTRACTOR], family))
    layers, encoders = chosen_layers(hub.read_config(folder), None), []
    with tempfile.TemporaryDirectory() as scratch:
        for int8 in (False, True):
            write_encoder(folder, layers, int8, path := Path(scratch, str(int8)))
            encoders.append(Encoder(path, torch.device("cpu")))
    sources = [FeatureSource(each, each, each, None, each) for each in given.audio]
    waveforms, seconds = list(read_waveforms(sources, RATE)), np.zeros(2)
    for encoder in encoders:
        encoder(waveforms[0][:100])
    for waveform in waveforms:  # in turn, so that both meet the same load
        for number, encoder in enumerate(encoders):
            started = time.process_time()
            encoder(waveform)
            seconds[number] += time.process_time() - started
    speech = sum(map(len, waveforms)) / 100
    floats, integers = seconds / speech
    print(
        f"{speech:.0f} s: float32 {floats:.3f}, int8 {integers:.3f}, {floats / integers:.2f} times"
    )


if __name__ == "__main__":
    main()
