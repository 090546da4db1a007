"""Each stated limit is refused by a process that has little memory and little time."""

import gzip
import os
import struct
import sys

import numpy as np
import soundfile

CAPPED = """
import resource, sys
from werflow.config.load import load
from werflow.common.errors import WerflowError
from werflow.pipeline.build import build

with open("/proc/self/statm") as status:
    size = int(status.read().split()[0]) * resource.getpagesize() + 2**29
resource.setrlimit(resource.RLIMIT_AS, (size, size))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
for config in sys.argv[1:]:
    try:
        build(load(["config/config.yaml", config]))
    except WerflowError as error:
        print(config, error)
"""


def test_limits(tunes):
    soundfile.write(long := tunes / "long.wav", np.zeros(10), 4000, "PCM_U8")
    with open(long, "r+b") as file:
        file.seek(40)
        file.write(bytes(4))  # no length, so the header stands for all that follows
    os.truncate(long, 2**36)  # half a year, in a sparse file
    (tunes / "long.csv").write_text("path,text\nlong.wav,north\n")
    (tunes / "line.gz").write_bytes(gzip.compress(b"a" * 2**24, 1) * 200)
    (tunes / "huge.ark").write_bytes(struct.pack("<5sbibi", b"\0BFM ", 4, 2**20, 4, 2**11))
    (tunes / "data/test/feats.scp").write_text("test0 huge.ark:0\n")
    aliases = "".join(f"k{n}: &k{n} [{', '.join([f'*k{n - 1}'] * 9)}]\n" for n in range(1, 12))
    cases = {
        "datasets: {test: long.csv}": "the audio is over 3600 s",
        "lexicon: line.gz": "a line of over 67,108,864 characters",
        "features: {type: kaldi}": "over 1,073,741,824 cells",
        "seed: " + "[" * 10**5: "nested more than 32 deep",
        "k0: &k0 a\n" + aliases: "aliases expand to over 1,000,000 values",
    }
    for number, text in enumerate(cases):
        (tunes / f"{number}.yaml").write_text(text)
    configs = [f"{number}.yaml" for number in range(len(cases))]
    said = tunes.command([sys.executable, "-c", CAPPED, *configs]).stdout
    assert [message for message in cases.values() if message not in said] == []
