"""A pretrained encoder's CPU seconds for each second of speech, at each precision."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from werflow.corpus import features
from werflow.models.pretrained import hub
from werflow.models.pretrained.architecture import chosen_layers, family
from werflow.models.pretrained.catalogue import EXTRACTOR
from werflow.models.pretrained.encoder import StoredEncoder, write_encoder
from werflow_runtime.encoder_windows import RATE, framed
from werflow_runtime.segments import Segment

PRECISIONS = ("fp32", "bf16", "int8")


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
        for precision in PRECISIONS:
            write_encoder(folder, layers, precision, path := Path(scratch, precision))
            encoders.append(StoredEncoder(path, torch.device("cpu")))
    samples = features.waveforms([Segment(path, "", audio=path) for path in given.audio], RATE)
    waveforms, seconds = [framed(each, RATE) for each in samples], np.zeros(len(encoders))
    for encoder in encoders:
        encoder(waveforms[0][:100])
    for waveform in waveforms:  # in turn, so that both meet the same load
        for number, encoder in enumerate(encoders):
            started = time.process_time()
            encoder(waveform)
            seconds[number] += time.process_time() - started
    speech = sum(map(len, waveforms)) / 100
    for precision, own in zip(PRECISIONS, seconds, strict=True):
        print(f"{precision}: {own / speech:.3f} over {speech:.0f} s, {seconds[0] / own:.2f} times")


if __name__ == "__main__":
    main()
