"""The GMM's dev WER from a corpus's utterances, and from each reader's joined into one recording.

    python benchmarks/long_recordings.py TRAIN DEV LEXICON LM WORK_FOLDER

TRAIN and DEV are LibriSpeech folders, and LM is an ARPA file.
"""

import argparse
from itertools import groupby
from pathlib import Path

import numpy as np
import soundfile
from common import run, set_up

from werflow.common.errors import Problems
from werflow.common.files import read_json, write_text
from werflow.corpus.datasets import read_dataset

SYSTEMS = {"joined": "gmm", "cut": "gmm.cut"}


def join(train: Path, target: Path) -> None:
    utterances = read_dataset(str(train), Problems())
    for reader, run_of in groupby(utterances, lambda utterance: utterance.id.split("-")[0]):
        own = list(run_of)
        write_text(target / f"{reader}.txt", " ".join(u.text or "" for u in own))
        parts, rates = zip(*(soundfile.read(u.audio, dtype="int16") for u in own), strict=True)
        soundfile.write(target / f"{reader}.wav", np.concatenate(parts), rates[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("train", "dev", "lexicon", "lm", "work"):
        parser.add_argument(name, type=lambda given: Path(given).absolute())
    given = parser.parse_args()
    join(given.train, given.work / "joined")
    config = {
        "datasets": {"train": str(given.train), "dev": str(given.dev)},
        "lexicon": str(given.lexicon),
        "lm": str(given.lm),
        "model": "mlp",
        "decode": {"beam": 11, "lattice_beam": 4, "max_active": 2000},
        "score": {"lm_weights": [12, 15, 18], "penalties": [0]},
        "experiments": {"joined": {"datasets": {"train": "joined"}}, "cut": {}},
    }
    folder = set_up(given.work, config)
    for name, system in SYSTEMS.items():
        score = f"results/{system}/decode/dev/score.json"
        print(run(folder, score, "--cores=1", "--quiet=rules")[1])
        print(f"{name}: {read_json(folder / score)['wer']:.2f}% WER", flush=True)


if __name__ == "__main__":
    main()
