"""Sounds without speech, and the check that other files do not change a clip's transcript."""

import shutil

import numpy as np
import soundfile

import werflow
from support import read_table

RATE = 8000


def hiss(seconds, seed=0):
    """At -60 dBFS."""
    return np.random.default_rng(seed).normal(0, 1e-3, round(seconds * RATE))


def speechless(seconds):
    time = np.arange(round(seconds * RATE)) / RATE
    return {"zeros": 0 * time, "hiss": hiss(seconds), "hum": np.sin(100 * np.pi * time) / 20}


def assert_clips_are_independent(project, experiment, folder):
    """Alone, in a folder with silence and noise as one speaker's, and in random orders."""
    audio, random = read_table(project / "data/test/wav.scp"), np.random.default_rng(0)
    for path in random.choice([*audio.values()], 4, replace=False):
        shutil.copy(project / path, folder)
    for name, samples in speechless(1).items():
        soundfile.write(folder / f"{name}.flac", 20 * samples, RATE)
    files = sorted(folder.iterdir())
    with werflow.load(project / "results" / experiment, cores=1) as model:

        def words(audio):
            return {t.id: t.words for t in model.transcribe(audio, times=True, speakers="all")}

        alone = {key: timed for file in files for key, timed in words(file).items()}
        assert sum(map(bool, alone.values())) >= 4
        assert words(folder) == alone
        for count in (3, len(files)):
            some = [files[n] for n in random.permutation(len(files))[:count]]
            assert words(some) == {file.stem: alone[file.stem] for file in some}
