"""How planning, a run with nothing to do, memory and time grow with the corpus and the DAG.

The corpora are the demo's features and alignments, repeated or cut small, as a Kaldi experiment.
"""

import argparse
import gzip
import itertools
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from common import DEMO, judge, records, run, set_up

from werflow.kaldi.ark import read_ark, write_ark
from werflow.kaldi.vectors import format_vector, read_vectors
from werflow.plan.digests import SETTLE_NANOSECONDS

TINY = {"preset": "mlp", "networks": {"encoder": {"layers": 1, "size": 8}}}
WER = ("results/wer.txt", "--cores=1")


def write_set(source: Path, folder: Path, name: str, count: int | None, frames: int | None) -> None:
    """`count` utterances, going round the demo's, of at most `frames` frames each."""
    work, target = source / "results/work/default", folder / name
    ali = {k: v for p in work.glob(f"alignments/{name}/*.ark") for k, v in read_vectors(p)}
    chunks = work.glob(f"features/features/{name}/*.ark")
    speech = [(key, matrix) for p in chunks for key, matrix in read_ark(p) if key in ali]
    text = dict(
        x.split(" ", 1) for x in Path(DEMO["datasets"][name], "text").read_text().splitlines()
    )
    picked = itertools.islice(itertools.cycle(speech), count or len(speech))
    chosen = {f"{name}-{n:06}": pair for n, pair in enumerate(picked)}
    target.mkdir(parents=True)
    offsets = write_ark(target / "feats.ark", ((k, m[:frames]) for k, (_, m) in chosen.items()))
    (target / "feats.scp").write_text(
        "".join(f"{k} {name}/feats.ark:{at}\n" for k, at in offsets.items())
    )
    (target / "text").write_text("".join(f"{k} {text[key]}\n" for k, (key, _) in chosen.items()))
    vectors = (format_vector(k, ali[key][:frames]) for k, (key, _) in chosen.items())
    (target / "ali.1.gz").write_bytes(gzip.compress(b"".join(vectors), 1))
    shutil.copyfile(work / "gmm/tri/final.mdl", target / "final.mdl")


def configure(source: Path, folder: Path, chunks: int, epochs: int, **more: Any) -> None:
    sets = {name: {"dir": name, "alignments": name} for name in ("train", "dev")}
    config = {
        "datasets": sets | {"train": {**sets["train"], "chunks": chunks}},
        "graph": str(source / "results/work/default/graph"),
        "features": {"cmvn": "none", "deltas": 0},
        "model": TINY,
        "train": {"epochs": epochs},
        "decode": {"beam": 4, "min_active": 20},
        "score": {"lm_weights": [10], "penalties": [0]},
    }
    set_up(folder, config | more)


def corpus(source: Path, folder: Path, count: int, frames: int | None = None) -> Path:
    write_set(source, folder, "train", count, frames)
    write_set(source, folder, "dev", 4, None)
    time.sleep(SETTLE_NANOSECONDS / 1e9)
    return folder


def count_jobs(said: str, rule: str) -> int:
    return len(re.findall(f"^(?:local)?rule {rule}:", said, re.M))


def deep(source: Path, folder: Path, epochs: int, chunks: int) -> tuple[float, float]:
    """Plan and run a long chain, then see that a change at its head makes all of it stale."""
    configure(source, corpus(source, folder, 5 * chunks, 10), chunks, epochs)
    planning, _ = run(folder, *WER, "-n")
    running, _ = run(folder, *WER)
    assert "Nothing to be done" in run(folder, *WER)[1]
    configure(source, folder, chunks, epochs, seed=1)
    again, said = run(folder, *WER, "-n")
    assert count_jobs(said, "train_chunk") == epochs * chunks
    print(f"{epochs} epochs x {chunks} chunks ran in {running:.0f} s; a new seed makes all stale")
    return planning, again


def planning(source: Path, folder: Path) -> bool:
    return judge("planning 24 x 50", max(deep(source, folder, 24, 50)), 10, " s")


def jobs(source: Path, folder: Path) -> bool:
    print(f"planning 120 x 100: {max(deep(source, folder, 120, 100)):.0f} s")
    return True


def no_op(source: Path, folder: Path) -> bool:
    configure(source, corpus(source, folder, 300_000, 2), 10, 1)
    run(folder, *WER)
    seconds, said = run(folder, *WER)
    assert "Nothing to be done" in said
    return judge("nothing to do, 300,000 matrices", seconds, 15, " s")


def audio(source: Path, folder: Path) -> bool:
    """Nothing is trained: a dry run does all the looking that a run with nothing to do does."""
    (folder / "train").mkdir(parents=True)
    soundfile.write(folder / "first.wav", np.zeros(400), 8000)
    data, keys = (folder / "first.wav").read_bytes(), [f"{n:06}" for n in range(300_000)]
    for key in keys:
        (folder / f"train/{key}.wav").write_bytes(data)
    columns = {
        "wav.scp": "train/{0}.wav",
        "text": "please enter the pound key " * 3,
        "utt2spk": "{0:.4}",
    }
    for name, value in columns.items():
        (folder / "train" / name).write_text("".join(f"{k} {value.format(k)}\n" for k in keys))
    set_up(folder, DEMO | {"datasets": DEMO["datasets"] | {"train": "train"}})
    time.sleep(SETTLE_NANOSECONDS / 1e9)
    print(f"first look at 300,000 audio files: {run(folder, *WER, '-n')[0]:.0f} s")
    return judge("second look", run(folder, *WER, "-n")[0], 15, " s")


def tenfold(source: Path, folder: Path) -> bool:
    seconds, peaks = [], []
    for times in (1, 10):
        inner = corpus(source, folder / str(times), 1500 * times)
        configure(source, inner, 4 * times, 2)
        seconds.append(run(inner, *WER)[0])
        done = sorted(records(inner), key=lambda record: record["peak_memory"])
        peaks.append({record["rule"]: record["peak_memory"] for record in done})
    growth = {rule: peaks[1][rule] / peaks[0][rule] for rule in peaks[0]}
    worst = max(growth, key=growth.__getitem__)
    fits = judge(f"ten times the data, peak memory of {worst}", growth[worst], 1.2, " times")
    return judge("ten times the data, time", seconds[1] / seconds[0], 11, " times") and fits


def main() -> None:
    parts: list[Callable[[Path, Path], bool]] = [planning, no_op, audio, tenfold, jobs]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[part.__name__ for part in parts])
    only = parser.parse_args().only
    with tempfile.TemporaryDirectory() as name:
        source = set_up(Path(name, "demo"), DEMO)
        made = ("graph/HCLG.fst", "chunks/statistics.safetensors", "alignments/dev/2.ark")
        run(source, "--cores=all", *(f"results/work/default/{path}" for path in made))
        wanted = [part for part in parts if not only or part.__name__ in only]
        passed = [part(source, Path(name, part.__name__)) for part in wanted]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
