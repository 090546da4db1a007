"""The checks' results, as text for a bug report. It names no host, user or folder."""

import platform
import re
import traceback
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch

from werflow import __version__
from werflow_runtime.files import OutputFolder


@dataclass(frozen=True)
class CheckResult:
    check: str
    passed: bool
    detail: str

    @classmethod
    def of_error(cls, check: str, error: float, where: str, limit: float) -> Self:
        passed = error <= limit  # which NaN is not
        return cls(
            check, passed, f"error {error:.1e}, limit {limit:g}" + f", at {where}" * (not passed)
        )


def machine(device: torch.device, driver: str | None) -> list[str]:
    lines = [
        f"werflow {__version__}, torch {torch.__version__}, Python {platform.python_version()}",
        f"{platform.system()} {platform.release()} on {platform.machine()}",
    ]
    if device.type == "cpu":
        return [*lines, "device: the CPU; TF32, CUDA graphs and NVML are not checked"]
    gpu = torch.cuda.get_device_properties(device)
    memory, cudnn = gpu.total_memory / 2**30, torch.backends.cudnn.version()
    return [
        *lines,
        f"device: {gpu.name}, {memory:.0f} GiB, compute capability {gpu.major}.{gpu.minor}",
        f"driver {driver or 'unknown'}, CUDA {torch.version.cuda}, cuDNN {cudnn}",
    ]


class Summary:
    """The results so far. Lines reach the screen and the file at once, so a crash keeps them."""

    def __init__(self, path: Path, force: bool) -> None:
        self._name, self._text, self.checks, self.failures = path.name, "", 0, 0
        self._folder = OutputFolder(path.parent, "check-gpu", force)
        self._folder.reserve({path.name: None})

    def say(self, *lines: str) -> None:
        print(*lines, sep="\n", flush=True)
        self._text += "".join(f"{line}\n" for line in lines)
        self._folder.write({self._name: self._text})

    def add(self, subject: str, results: Iterable[CheckResult]) -> None:
        """Run checks and report them.

        An exception is one more failure, and later checks still run.
        """
        try:
            for result in results:
                self._add(subject, result)
        except Exception:
            trace = re.sub(r'File "[^"]*/([^/"]+/[^/"]+")', r'File "\1', traceback.format_exc())
            self._add(subject, CheckResult("", False, f"an exception\n{trace}"))

    def _add(self, subject: str, result: CheckResult) -> None:
        self.checks += 1
        self.failures += not result.passed
        verdict = "ok" if result.passed else "FAILED"
        self.say(f"{verdict:7}{subject:13}{result.check:16}{result.detail}")
