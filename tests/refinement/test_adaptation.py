"""Speaker adaptation on AN4, whose twenty dev and test speakers are not heard in training."""

from collections import Counter

import pytest

from support import SHARED, Project, needs_shared, read_table, write_table
from werflow.common.files import read_json

pytestmark = [needs_shared, pytest.mark.slow]

AN4, HELD_OUT = SHARED / "an4", ("dev", "test")
STAGE = {"iterations": 8, "leaves": 200}
CONFIG = {
    "datasets": {name: {"dir": f"data/{name}", "chunks": 1} for name in ("train", *HELD_OUT)},
    "lexicon": str(AN4 / "an4.dic"),
    "lm": str(AN4 / "an4.lm"),
    "model": "mlp",
    "gmm": {"mono": {"iterations": 12}, "tri": STAGE, "lda": STAGE, "sat": STAGE},
    "score": {"lm_weights": [10, 14, 18], "penalties": [0]},
    "experiments": {"plain": {"gmm": {"last": "lda"}}, "adapted": {"gmm": {"last": "sat"}}},
}


def half_of_an4(folder):
    """Every other training speaker, and all of dev and test."""
    project = Project(folder)
    for name in CONFIG["datasets"]:
        speakers = read_table(AN4 / f"data/{name}/utt2spk")
        chosen = sorted(set(speakers.values()))[:: 1 if name in HELD_OUT else 2]
        for file in ("text", "utt2spk", "wav.scp"):
            rows = read_table(AN4 / f"data/{name}/{file}").items()
            write_table(
                folder / f"data/{name}/{file}", {k: v for k, v in rows if speakers[k] in chosen}
            )
    (project / "audio").symlink_to(AN4 / "audio")
    project.write_config(CONFIG)
    return project


def errors_by_speaker(project, system):
    scores = (read_json(project / f"results/{system}/decode/{s}/score.json") for s in HELD_OUT)
    return Counter({row["speaker"]: row["errors"] for score in scores for row in score["speakers"]})


def test_fmllr_helps_speakers_that_were_not_trained_on(tmp_path):
    project, systems = half_of_an4(tmp_path), ("gmm", "gmm.adapted")
    scores = [f"results/{system}/decode/{s}/score.json" for system in systems for s in HELD_OUT]
    project.werflow("run", "--cores", "1", *scores)
    plain, adapted = (errors_by_speaker(project, system) for system in systems)
    # Of 1,535 words, 184 errors fall to 107, and 16 of the speakers gain.
    assert adapted.total() < min(0.75 * plain.total(), 135)
    assert len(plain) == 20
    assert sum(adapted[speaker] < plain[speaker] for speaker in plain) > 12
