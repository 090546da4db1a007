"""What a comparison is given, and running a program on its cores."""

import os
import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from werflow.common.errors import WerflowError
from werflow.common.machine import usable_cpus
from werflow.engine.layout import SOURCE
from werflow.kaldi import install

Metrics = dict[str, float]

SETS = ("train", "dev", "test")
KALDI_SCRIPTS = "egs/wsj/s5"
MARK = ".werflow-versus"
LOG = "output.log"


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.seconds + other.seconds, self.cpu_seconds + other.cpu_seconds)

    def __sub__(self, other: "Cost") -> "Cost":
        return Cost(self.seconds - other.seconds, self.cpu_seconds - other.cpu_seconds)

    @classmethod
    def so_far(cls) -> "Cost":
        used = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return cls(time.monotonic(), sum(each.ru_utime + each.ru_stime for each in used))


def speedups(ours: Cost, rivals: Cost) -> Metrics:
    return {
        "speedup": rivals.seconds / ours.seconds,
        "cpu_speedup": rivals.cpu_seconds / ours.cpu_seconds,
        "seconds": ours.seconds,
        "rival_seconds": rivals.seconds,
    }


@dataclass(frozen=True)
class Setup:
    corpus: Path
    """`data/train`, `data/dev` and `data/test`, a lexicon and an LM. It is only read."""
    work: Path
    """The runs and the prepared data go here. Give the same folder again to reuse the latter."""
    pytorch_kaldi: Path | None = None
    kaldi: Path | None = None
    """A checkout, for its scripts alone."""
    epochs: int = 8
    threads: int = 1

    def __post_init__(self) -> None:
        needed = [
            *((self.corpus, f"data/{name}/wav.scp", "a Kaldi-style corpus") for name in SETS),
            (self.pytorch_kaldi, "run_exp.py", "a checkout of pytorch-kaldi"),
            (self.kaldi, f"{KALDI_SCRIPTS}/steps/train_mono.sh", "a checkout of Kaldi"),
        ]
        for folder, file, kind in needed:
            if folder and not (folder / file).is_file():
                raise WerflowError(f"{folder} has no {file}. Name {kind}.")
            if folder and self.work.resolve().is_relative_to(folder.resolve()):
                raise WerflowError(f"{self.work} is inside {folder}. Work in another folder.")
        if self.epochs < 1:
            raise WerflowError(f"{self.epochs} epochs: give at least 1.")
        if not 1 <= self.threads <= len(usable_cpus()):
            raise WerflowError(f"{self.threads} threads: give from 1 to {len(usable_cpus())}.")
        if (self.pytorch_kaldi or self.kaldi) and len(str(self.work.resolve()).split()) > 1:
            raise WerflowError(f"{self.work}: Kaldi's scripts need a path without spaces.")

    @property
    def rival(self) -> str:
        return "pytorch-kaldi" if self.pytorch_kaldi else "plain PyTorch (no pytorch-kaldi given)"

    def folder(self, name: str, keep: bool = False) -> Path:
        """A folder under `work`, emptied unless `keep`. One that is not ours is left alone."""
        folder = self.work.absolute() / name
        if folder.exists() and not (folder / MARK).exists():
            raise WerflowError(f"{folder} was not made by a comparison. Work in another folder.")
        if not keep:
            shutil.rmtree(folder, ignore_errors=True)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            (folder / MARK).touch()
        except OSError as error:
            raise WerflowError(f"{folder}: {error.strerror}. Work in another folder.") from None
        return folder

    def _environment(self) -> dict[str, str]:
        paths = {
            "PATH": [*install.locate(), os.path.dirname(sys.executable), os.environ["PATH"]],
            "PYTHONPATH": [str(SOURCE), os.environ.get("PYTHONPATH", "")],
        }
        joined = {name: os.pathsep.join(filter(None, parts)) for name, parts in paths.items()}
        threads = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), str(self.threads))
        inherited = {k: v for k, v in os.environ.items() if k != "WERFLOW_CONFIG"}
        return inherited | joined | threads | {"OPENBLAS_NUM_THREADS": "1"}

    def _confine(self) -> None:
        """Else a side's helper processes would run free on other cores."""
        if hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(0, usable_cpus()[-self.threads :])

    def run(self, folder: Path, command: Sequence[object]) -> Cost:
        environment, started = self._environment(), Cost.so_far()
        with open(folder / LOG, "ab") as log:
            status = subprocess.call(
                list(map(str, command)),
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                preexec_fn=self._confine,
            )
        if status:
            raise failure(folder, f"a program ended with status {status}")
        return Cost.so_far() - started

    def module(self, folder: Path, name: str, *arguments: object) -> Cost:
        return self.run(folder, [sys.executable, "-P", "-m", name, *arguments])

    def werflow(self, folder: Path, *targets: str) -> Cost:
        return self.module(folder, "werflow", "run", *targets, f"--cores={self.threads}")


def failure(folder: Path, what: str) -> WerflowError:
    last = (folder / LOG).read_text(errors="replace").splitlines()[-12:]
    return WerflowError("\n    ".join([f"{folder}: {what}. The end of {LOG}:", *last]))
