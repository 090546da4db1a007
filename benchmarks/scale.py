"""How planning, a run with nothing to do, memory and time grow with the corpus and the DAG.

The corpora are the demo's features and alignments, repeated or cut small, as a Kaldi experiment.
With `--keep`, they and the runs on them are made once, and a repeat costs only what is timed.
"""

import argparse
import gzip
import io
import itertools
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from common import DEMO, SNAKEMAKE, cpu_seconds, judge, records, run, set_up

from werflow.corpus.datadir import write_table
from werflow.engine.digests import SETTLE_NANOSECONDS
from werflow.engine.layout import SCRATCH
from werflow.kaldi.ark import read_ark, write_ark
from werflow.kaldi.vectors import format_vector, read_vectors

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
    write_table(target / "feats.scp", {k: f"{name}/feats.ark:{at}" for k, at in offsets.items()})
    write_table(target / "text", {k: text[key] for k, (key, _) in chosen.items()})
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


def made_once(folder: Path, make: Callable[[], None]) -> Path:
    if not (folder / "made").exists():
        shutil.rmtree(folder, ignore_errors=True)
        make()
        (folder / "made").touch()
        time.sleep(SETTLE_NANOSECONDS / 1e9)
    return folder


def corpus(source: Path, folder: Path, count: int, frames: int | None = None) -> Path:
    def make() -> None:
        write_set(source, folder, "train", count, frames)
        write_set(source, folder, "dev", 4, None)

    return made_once(folder, make)


def forget_runs(folder: Path) -> Path:
    for name in ("results", ".snakemake"):
        shutil.rmtree(folder / name, ignore_errors=True)
    return folder


def timed(name: str, folder: Path, *arguments: str) -> tuple[float, str]:
    """CPU seconds are shown too, as other work on the machine moves them less."""
    before = cpu_seconds()
    seconds, said = run(folder, *WER, *arguments)
    print(f"  {name}: {seconds:.1f} s, {cpu_seconds() - before:.1f} s of CPU", flush=True)
    return seconds, said


def nothing_to_do(folder: Path) -> float:
    timed("bringing the results up to date", folder)
    seconds, said = timed("nothing to do", folder)
    assert "Nothing to be done" in said
    return seconds


def whole_chain(name: str, folder: Path, length: int) -> float:
    seconds, said = timed(name, folder, "-n")
    assert len(re.findall("^(?:local)?rule train_chunk:", said, re.M)) == length
    return seconds


def deep(source: Path, folder: Path, epochs: int, chunks: int) -> float:
    """The longest that a chain takes to plan: new, done, or stale from a change at its head."""
    new, done = (corpus(source, folder / name, 5 * chunks, 10) for name in ("new", "done"))
    for each in (forget_runs(new), done):
        configure(source, each, chunks, epochs)
    seconds = [whole_chain("dry run in a new folder", new, epochs * chunks), nothing_to_do(done)]
    configure(source, done, chunks, epochs, seed=1)
    return max(*seconds, whole_chain("dry run with a new seed", done, epochs * chunks))


def planning(source: Path, folder: Path) -> bool:
    return judge("planning 24 x 50", deep(source, folder, 24, 50), 10, " s")


def jobs(source: Path, folder: Path) -> bool:
    print(f"planning 120 x 100: {deep(source, folder, 120, 100):.0f} s")
    return True


def no_op(source: Path, folder: Path, count: int) -> bool:
    configure(source, corpus(source, folder / str(count), count, 2), 10, 1)
    seconds = nothing_to_do(folder / str(count))
    return judge(f"nothing to do, {count:,} matrices", seconds, 15, " s")


def write_words(folder: Path, keys: list[str]) -> None:
    """A lexicon of LibriSpeech's size, and 33 of its words an utterance, drawn by Zipf's law."""
    lexicon = Path(DEMO["lexicon"]).read_text().splitlines()
    draw = random.Random(0)
    phones = sorted({phone for line in lexicon for phone in line.split()[1:]})
    lexicon += (f"w{n} {' '.join(draw.choices(phones, k=6))}" for n in range(200_000))
    (folder / "lexicon.txt").write_text("\n".join(lexicon))
    words = [line.split()[0] for line in lexicon]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))
    texts = (" ".join(draw.choices(words, cum_weights=weights, k=33)) for _ in keys)
    write_table(folder / "train/text", dict(zip(keys, texts, strict=True)))


def write_recordings(folder: Path, count: int) -> None:
    """Silence in FLAC, 100 recordings to a speaker. 300,000 of them last 960 hours."""
    soundfile.write(stream := io.BytesIO(), np.zeros(92_160), 8000, format="FLAC")
    flac = stream.getvalue()
    speakers = {f"{n // 100:04}-{n:06}": f"{n // 100:04}" for n in range(count)}
    paths = {key: f"train/{speaker}/{key}.flac" for key, speaker in speakers.items()}
    for number, path in enumerate(paths.values()):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(flac[:26] + number.to_bytes(4) + flac[30:])  # in the checksum
    write_table(folder / "train/wav.scp", paths)
    write_table(folder / "train/utt2spk", speakers)
    write_words(folder, list(paths))


def planned_megabytes(folder: Path) -> float:
    """What a run has written when its first job starts. It is then stopped."""
    command = [*SNAKEMAKE, *WER, "--quiet=all"]
    with subprocess.Popen(command, cwd=folder, process_group=0) as process:
        while not any(folder.glob(f"{SCRATCH}/*")):
            assert process.poll() is None
            time.sleep(0.2)
        os.killpg(process.pid, signal.SIGKILL)
    files = [p for name in ("results", ".snakemake/werflow") for p in folder.glob(f"{name}/**/*")]
    return sum(path.stat().st_size for path in files if path.is_file()) / 1e6


def audio(source: Path, folder: Path, count: int) -> bool:
    """Nothing is trained: a dry run does all the looking that a run with nothing to do does."""
    folder /= str(count)
    made_once(folder, partial(write_recordings, folder, count))
    set_up(folder, {"datasets": DEMO["datasets"] | {"train": "train"}, "lexicon": "lexicon.txt"})
    shutil.rmtree(folder / "results", ignore_errors=True)
    timed("dry run that reads any file not seen before", folder, "-n")
    seconds, said = timed("dry run", folder, "-n")
    print(f"  {len(re.findall('^(?:local)?rule ', said, re.M)):,} jobs")
    quick = judge(f"another look at {count:,} audio files", seconds, 15, " s")
    return judge("the plan's files", planned_megabytes(folder), 100, " MB") and quick


def tenfold(source: Path, folder: Path) -> bool:
    seconds, peaks = [], []
    for times in (1, 10):
        inner = forget_runs(corpus(source, folder / str(times), 1500 * times))
        configure(source, inner, 4 * times, 2)
        seconds.append(timed(f"{1500 * times:,} utterances", inner)[0])
        done = sorted(records(inner), key=lambda record: record["peak_memory"])
        peaks.append({record["rule"]: record["peak_memory"] for record in done})
    growth = {rule: peaks[1][rule] / peaks[0][rule] for rule in peaks[0]}
    worst = max(growth, key=growth.__getitem__)
    fits = judge(f"ten times the data, peak memory of {worst}", growth[worst], 1.2, " times")
    return judge("ten times the data, time", seconds[1] / seconds[0], 11, " times") and fits


def demo(folder: Path) -> Path:
    """The features, alignments and graph that the corpora are made from."""

    def make() -> None:
        run(set_up(folder, DEMO), "--cores=all", "--until", "graph", "make_chunk")

    return made_once(folder, make)


def main() -> None:
    names = ["planning", "no_op", "audio", "tenfold", "jobs"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="where to keep the corpora")
    parser.add_argument("--utterances", type=int, default=300_000, help="for no_op and audio")
    given = parser.parse_args()
    sized = (partial(part, count=given.utterances) for part in (no_op, audio))
    parts: list[Callable[[Path, Path], bool]] = [planning, *sized, tenfold, jobs]
    passed = []
    with nullcontext(given.keep) if given.keep else tempfile.TemporaryDirectory() as place:
        root = Path(place).absolute()
        source = root if given.only == ["audio"] else demo(root / "demo")
        for name, part in zip(names, parts, strict=True):
            if name in given.only:
                print(name, flush=True)
                passed.append(part(source, root / name))
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
