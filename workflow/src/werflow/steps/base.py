"""What several kinds of step share."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from werflow.engine.inputs import File
from werflow.engine.step import Job, Step
from werflow.kaldi.programs import Kaldi


class KaldiStep(Step):
    """A step that starts Kaldi's programs."""

    @property
    def starts_programs(self) -> bool:
        return True


def kaldi(job: Job) -> Kaldi:
    return Kaldi(job.programs, job.scratch, job.log, job.threads)


def paths(files: Iterable[File]) -> list[Path]:
    return [file.path for file in files]


def named_paths(files: Mapping[str, File]) -> dict[str, Path]:
    return {name: file.path for name, file in files.items()}


def optional(file: File | None) -> Path | None:
    return file.path if file else None
