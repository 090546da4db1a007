"""CPU time and peak memory of each rule on books, with the disk that `results/` takes.

    python benchmarks/books.py BOOKS WORK_FOLDER [--train hour] [--config 'gmm: {last: sat}']

BOOKS has the folders `train`, `dev` and `test`, `cmudict.dict` and `novels.txt`. Kaldi's programs
are counted too. Jobs that overlap share what was used, so only `--cores 1` tells rules apart well.
"""

import argparse
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import psutil
import yaml
from common import SNAKEMAKE, records, set_up

from werflow.config.merge import merge

INTERVAL = 0.25  # seconds


class Sample(NamedTuple):
    time: float
    cpu_seconds: float
    """So far, of all processes."""
    memory: int
    """Of the largest."""


def watch(run: psutil.Popen) -> Iterator[Sample]:
    while run.poll() is None:
        with suppress(psutil.NoSuchProcess):  # its time has moved to its parent, so look again
            family = [run, *run.children(recursive=True)]
            used = sum(sum(each.cpu_times()[:4]) for each in family)
            yield Sample(time.time(), used, max(each.memory_info().rss for each in family))
        time.sleep(INTERVAL)


def report(folder: Path, samples: list[Sample], cores: int) -> None:
    jobs = [(r["started"], r["started"] + r["seconds"], r["rule"]) for r in records(folder)]
    cpu, peak = dict[str, float](), Counter[str]()
    for before, now in pairwise(samples):
        rules = [rule for start, end, rule in jobs if start < now.time and end > before.time]
        for rule in rules or ["(between jobs)"]:
            used = (now.cpu_seconds - before.cpu_seconds) / max(len(rules), 1)
            cpu[rule], peak[rule] = cpu.get(rule, 0) + used, max(peak[rule], now.memory)
    for rule, seconds in cpu.items():
        print(f"{rule:20} {seconds:7.1f} s of CPU {peak[rule] / 1e6:6.0f} MB")
    total, wall = sum(cpu.values()), samples[-1].time - samples[0].time
    print(f"{total:.0f} s of CPU in {wall:.0f} s: {cores} cores {total / wall / cores:.0%} busy")
    files = (path for path in folder.glob("results/**/*") if not path.is_symlink())
    print(f"results/: {sum(path.stat().st_size for path in files) / 1e6:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("books", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--train", default="train", help="the training set's folder in BOOKS")
    parser.add_argument("--config", type=yaml.safe_load, default={}, help="changes, in YAML")
    parser.add_argument("--cores", type=int, default=1)
    parser.add_argument("--targets", nargs="+", default=["results/wer.txt"])
    parser.add_argument("--until", help="the rule to stop at")
    given = parser.parse_args()
    books, sets = given.books.absolute(), {"train": given.train, "dev": "dev", "test": "test"}
    config = {
        "datasets": {name: str(books / folder) for name, folder in sets.items()},
        "lexicon": str(books / "cmudict.dict"),
        "lm": {"text": [str(books / "novels.txt")]},
    }
    folder = set_up(given.work, merge(config, given.config))
    arguments = [*given.targets, f"--cores={given.cores}", "--quiet=rules"]
    arguments += [f"--until={given.until}"] if given.until else []
    run = psutil.Popen([*SNAKEMAKE, *arguments], cwd=folder, stdin=subprocess.DEVNULL)
    report(folder, list(watch(run)), given.cores)
    sys.exit(run.returncode)


if __name__ == "__main__":
    main()
