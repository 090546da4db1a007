"""The part of a result's provenance that must not make it stale: commit, Kaldi and hardware."""

import io
import os
import platform
import re
import subprocess
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from werflow.common.errors import WerflowError
from werflow.engine.layout import RESULTS
from werflow.kaldi.programs import Kaldi
from werflow.monitor.nvml import open_gpus
from werflow.scoring.results import Provenance


def _git(*arguments: str) -> str:
    command = ["git", "--no-optional-locks", *arguments]
    return subprocess.run(command, capture_output=True, check=True).stdout.decode(errors="replace")


def commit() -> dict[str, Any] | None:
    """The working folder's git commit, and whether its tracked files have changed."""
    with suppress(OSError, subprocess.CalledProcessError):
        head = _git("rev-parse", "--verify", "HEAD").strip()
        changes = _git("status", "--porcelain", "--untracked-files=no", "--", ":/", f":!{RESULTS}")
        return {"commit": head, "dirty": bool(changes)}
    return None


def kaldi_version(kaldi: Kaldi) -> str | None:
    """Kaldi's version, which its programs state only in their messages."""
    log = io.StringIO()
    with suppress(WerflowError):  # to have read no lattice is a failure
        replace(kaldi, log=log).run(["lattice-best-path", f"ark:{os.devnull}"])
    match = re.search(r"\(lattice-best-path\[([^]]+)\]", log.getvalue())
    return match[1] if match else None


def _processor() -> str:
    with suppress(OSError):
        if match := re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.M):
            return match[1]
    return platform.machine()


def hardware() -> dict[str, Any]:
    """This machine's processor, cores and GPUs."""
    with open_gpus(lambda _: None) as gpus:
        names = [gpu.read()["name"] for gpu in gpus]
    return {"cpu": _processor(), "cores": os.cpu_count(), "gpus": names}


def completed(planned: Provenance, kaldi: Kaldi) -> Provenance:
    """The planned provenance, with the commit, the hardware and the programs' versions."""
    programs = {"python": platform.python_version(), "kaldi": kaldi_version(kaldi)}
    facts = {"git": commit(), "hardware": hardware(), "versions": planned.versions | programs}
    return planned.model_copy(update=facts)
