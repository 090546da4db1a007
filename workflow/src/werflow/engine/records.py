"""A finished job's record: what it made, and from what. Without one, the job has not been done."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, JsonValue

from werflow.common.errors import WerflowError
from werflow.common.files import write_text
from werflow.engine.digests import digest_file, digest_lines


def folder_entries(path: str) -> list[str]:
    """The sorted names in an output folder, without the dot file that Snakemake puts there."""
    return sorted(name for name in os.listdir(path) if name != ".snakemake_timestamp")


def digest_output(path: str, digest: Callable[[str], str] = digest_file) -> str:
    """The digest of a file, or of a folder's files."""
    if not os.path.isdir(path):
        return digest(path)
    names = folder_entries(path)
    return digest_lines(f"{name} {digest_output(f'{path}/{name}', digest)}" for name in names)


class Output(BaseModel):
    """The path and digest of one file or folder that a job made."""

    path: str
    digest: str

    def intact(self, digest: Callable[[str], str]) -> bool:
        with suppress(OSError, WerflowError):
            return digest_output(self.path, digest) == self.digest
        return False


class Record(BaseModel):
    """What a finished job made, what from, and at what cost."""

    format: Literal[1] = 1
    rule: str
    key: str
    wildcards: dict[str, str]
    made_from: dict[str, JsonValue]
    torch: bool
    programs: bool
    """Whether it loaded torch, and whether it started other programs."""
    outputs: dict[str, Output] = {}
    started: float = 0
    seconds: float = 0
    threads: int = 1
    peak_memory: int = 0

    @classmethod
    def read(cls, path: str | Path) -> Self | None:
        with suppress(OSError, ValueError), open(path, "rb") as stream:
            return cls.model_validate_json(stream.read())
        return None

    def write(self, path: str) -> None:
        write_text(path, self.model_dump_json())
