"""A project's test set in each form that a dataset may take, and the export's WER on one."""

import contextlib
import shutil

import numpy as np
import soundfile
from typer.testing import CliRunner

from recordings import hiss
from support import read_table
from werflow.cli import app

FORMS = {"test": "data/test", "sheet": "sheet", "flat": "flat", "long": "long"}


def add_forms(project):
    """Beside the Kaldi directory: a folder with a sheet, a flat folder, and long recordings."""
    text, audio, speakers = (
        read_table(project / f"data/test/{name}") for name in ("text", "wav.scp", "utt2spk")
    )
    for folder in ("sheet/clips", "flat", "long"):
        (project / folder).mkdir(parents=True)
    keys, rows, pauses = list(text)[:8], ["file_name,speaker,text"], np.random.default_rng(0)
    for key in keys:
        rows.append(f"clips/{key}.flac,{speakers[key]},{text[key]}")
        for folder in ("sheet/clips", "flat"):
            shutil.copy(project / audio[key], project / folder)
        (project / f"flat/{key}.txt").write_text(text[key])
    (project / "sheet/metadata.csv").write_text("\n".join(rows))
    soundfile.write(project / "flat/hiss.wav", hiss(12), 8000)
    (project / "flat/hiss.txt").write_text("goodbye")

    clips = [soundfile.read(project / audio[key])[0] for key in keys]
    joined = np.concatenate([x for clip in clips for x in (clip, pauses.normal(0, 1e-3, 60_000))])
    recordings = {"talk": (joined, " ".join(map(text.get, keys))), "muted": (0 * joined, "goodbye")}
    for name, (samples, words) in (recordings | {"short": (clips[0], text[keys[0]])}).items():
        soundfile.write(project / f"long/{name}.wav", samples, 8000)
        (project / f"long/{name}.txt").write_text(words)
    added = {name: {"dir": path, "chunks": 1} for name, path in FORMS.items() if name != "test"}
    project.configure(datasets=added, use={"test": [*FORMS]})


def assert_the_export_gives_the_line(project, experiment, form, scratch):
    """`transcribe` and then `score` print what `wer.txt` has."""

    def werflow(*arguments):
        with contextlib.chdir(project.folder):
            return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout

    printed = werflow("transcribe", f"results/{experiment}/export", FORMS[form])
    assert printed == (project / f"results/{experiment}/decode/{form}/hyp.txt").read_text()
    assert len(printed.split()) > 2 * len(printed.splitlines())
    (scratch / "hyp.txt").write_text(printed)
    line = werflow("score", FORMS[form], scratch / "hyp.txt").splitlines()[0].rpartition(" ")[0]
    assert f"{line} {experiment}/{form}" in (project / "results/wer.txt").read_text().splitlines()
    assert form != "long" or "muted" in printed.splitlines()
    assert form != "flat" or "hiss" in printed.splitlines()
