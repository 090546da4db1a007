"""A corpus of whistled words, which a second's training recognises without an error."""

import itertools
import zlib

import numpy as np
import soundfile

from support import Project, write_table

RATE = 8000
NOTES = {"do": 350, "re": 700, "mi": 1100, "fa": 1600, "so": 2200, "la": 2900}
TUNES = [("do", "re"), ("mi", "fa"), ("so", "la")]
WORDS = ("north", "east", "south")
CONFIG = {
    "datasets": {name: {"dir": f"data/{name}", "chunks": 1} for name in ("train", "dev", "test")},
    "lexicon": "lexicon.txt",
    "gmm": {"mono": {"iterations": 8}, "tri": {"iterations": 3}, "decode": False},
    "model": {"preset": "mlp", "networks": {"encoder": {"layers": 1, "size": 32}}},
    "train": {"epochs": 3},
    "decode": {"lattice_beam": 1},
    "score": {"lm_weights": [10], "penalties": [0]},
}


def whistle(take, numbers=(0, 1, 2), rate=RATE):
    """0.4 s a word, after 0.15 s of quiet. Each `take` has a noise of its own."""
    pitches = [0, 0, 0]
    for first, second in (TUNES[number] for number in numbers):
        pitches += [NOTES[first]] * 3 + [NOTES[second]] * 3 + [0, 0]
    hertz = np.repeat(pitches, rate // 20)
    noise = np.random.default_rng(zlib.crc32(take.encode())).normal(0, 0.003, len(hertz))
    return 0.3 * np.sin(2 * np.pi * hertz * np.arange(len(hertz)) / rate) + noise


def add_set(project, name, sentences, words=WORDS):
    keys = [f"{name}{number}" for number in range(len(sentences))]
    for key, numbers in zip(keys, sentences, strict=True):
        soundfile.write(project / f"audio/{key}.wav", whistle(key, numbers), RATE)
    text = (" ".join(words[number] for number in numbers) for numbers in sentences)
    write_table(project / f"data/{name}/text", dict(zip(keys, text, strict=True)))
    write_table(project / f"data/{name}/wav.scp", {key: f"audio/{key}.wav" for key in keys})


def make_project(folder, words=WORDS):
    """In dev and test, the first utterance has the three words in order."""
    project = Project(folder)
    (project / "audio").mkdir(parents=True)
    add_set(project, "train", list(itertools.product(range(3), repeat=3)), words)
    for name in ("dev", "test"):
        add_set(project, name, list(itertools.permutations(range(3)))[:4], words)
    write_table(project / "lexicon.txt", dict(zip(words, map(" ".join, TUNES), strict=True)))
    project.write_config(CONFIG)
    return project
