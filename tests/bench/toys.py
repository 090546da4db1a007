"""Benchmarks as a user would write them. They load no torch, so a run takes a moment."""

import os
import signal
import subprocess
import time
from pathlib import Path

import psutil


class Counting:
    def __init__(self, spec):
        self.spec = spec

    def run(self, trial):
        for number in range(1, self.spec.steps + 1):
            trial.record(frames=100, seconds=number / 1000)
        return {"answer": self.spec.settings.get("answer", 42), "index": trial.index}


class Heavy:
    def __init__(self, spec):
        self.weights = os.urandom(1000) * 100_000

    def run(self, trial):
        return {"threads": int(os.environ["OMP_NUM_THREADS"]), "read": self.weights.count(b"ab")}


class Stuck:
    def __init__(self, spec):
        pass

    def run(self, trial):
        child = subprocess.Popen(["sleep", "600"])
        Path(f"pids{trial.index}.part").write_text(f"{os.getpid()} {child.pid}")
        os.rename(f"pids{trial.index}.part", f"pids{trial.index}")
        self.wait_for_the_accelerator()

    def wait_for_the_accelerator(self):
        time.sleep(600)


class Faulty:
    def __init__(self, spec):
        self.settings = spec.settings

    def run(self, trial):
        if trial.index < trial.count - 1:
            trial.together()
        match self.settings["fault"]:
            case "raise":
                raise ValueError(self.settings.get("say", "no good"))
            case "killed":
                psutil.Process().send_signal(signal.SIGKILL)
            case "exit":
                os._exit(0)
            case "nan":
                return {"loss": float("nan")}
        return "fast"


class Surroundings:
    def __init__(self, spec):
        self.name = spec.settings["variable"]

    def run(self, trial):
        return {"length": len(os.environ.get(self.name, ""))}
