"""What a step reads besides its settings. Each counts in a key by its digest alone."""

import bz2
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar, get_args

from pydantic import TypeAdapter
from pydantic_core import CoreSchema, core_schema, to_json, to_jsonable_python

from werflow.common.files import replacing
from werflow.engine.digests import digest_lines, digest_value
from werflow.engine.layout import MANIFESTS

if TYPE_CHECKING:
    from werflow.engine.step import Step

Content = TypeVar("Content", covariant=True)

_adapter = cache(TypeAdapter)


class Input:
    """What a step reads and counts in its key by a digest: a file, a manifest or a bulk."""

    digest: str

    @classmethod
    def _received(cls, sent: Any, annotation: Any) -> "Input":
        raise NotImplementedError

    @classmethod
    def __get_pydantic_core_schema__(cls, annotation: Any, _: Any) -> CoreSchema:
        """The pipeline passes objects, and a task file holds what `tasks.Sender` made of them."""
        return core_schema.no_info_plain_validator_function(
            lambda value: value if isinstance(value, cls) else cls._received(value, annotation)
        )


@dataclass(frozen=True, eq=False)
class File(Input):
    """Another step's output, or a file of the user's, which Snakemake is never shown."""

    digest: str = ""
    location: str = ""
    """Its path. For a step's output it is unknown while planning, since the rule names it."""
    maker: "Step | None" = field(default=None, repr=False)
    output: str = ""
    """Its name among the maker's outputs."""
    record: str = ""
    """In a job, the maker's record, which has the digest of the bytes."""
    stamp: str = ""
    """A user's file's size and time, as they were when it was digested."""

    @property
    def path(self) -> Path:
        return Path(self.location)

    @classmethod
    def _received(cls, sent: Any, annotation: Any) -> "File":
        return cls(**sent)


class Manifest(Input, Generic[Content]):  # pydantic would take a generic dataclass apart
    """A list too long for a task file. It is read only if a job that needs it is to run.

    `parts` has a digest of each entry, and `werflow why` names those that changed, or counts them
    by `unit`, such as "utterances of test". `stamps` has the user's files as they were digested.

    Its file is named by its digest, so `kind` goes into that: lists of two kinds may be digested
    from the same lines, or from none. It is None where the digest has the kind in it already.

    >>> len({Manifest("same", list, kind=kind).digest for kind in ("cmvn", "lm text")})
    2
    """

    def __init__(
        self,
        digest: str,
        read: Callable[[], Content],
        unit: str = "",
        parts: Callable[[], Mapping[str, str]] = dict,
        stamps: Callable[[], Mapping[str, str]] = dict,
        *,
        kind: str | None,
    ) -> None:
        self.digest = digest_lines([kind, digest]) if kind else digest
        self.read, self.stamps = read, stamps
        self.unit, self.parts = unit, parts

    @staticmethod
    def of(content: Any, unit: str = "") -> "Manifest[Any]":
        """Of a value that is at hand, and holds no path. A mapping's entries are its parts.

        >>> len({Manifest.of(value).digest for value in ({}, [], {"a": 1}, [["a", 1]])})
        4
        """

        def parts() -> dict[str, str]:
            entries = content.items() if isinstance(content, Mapping) else ()
            return {name: digest_value(to_jsonable_python(value)) for name, value in entries}

        plain = content if isinstance(content, str) else to_jsonable_python(content)
        ordered = {"entries": list(plain.items())} if isinstance(plain, dict) else plain
        return Manifest(digest_value(ordered), lambda: content, unit, parts, kind="value")

    @classmethod
    def _received(cls, sent: Any, annotation: Any) -> "Manifest[Any]":
        saved, (content,) = read_manifest(sent), get_args(annotation)
        return Manifest(
            sent,
            lambda: _adapter(content).validate_python(saved["content"]),
            stamps=lambda: saved["stamps"],
            kind=None,
        )


@dataclass(frozen=True, eq=False)
class Bulk(Input):
    """Many outputs that a whole chain of steps reads. Only the chain's head waits for them."""

    files: Sequence[File]

    @cached_property
    def digest(self) -> str:  # type: ignore[override]
        return digest_lines(file.digest for file in self.files)

    @property
    def paths(self) -> list[Path]:
        return [file.path for file in self.files]

    @classmethod
    def _received(cls, sent: Any, annotation: Any) -> "Bulk":
        return cls([File(**fields) for fields in read_manifest(sent)["content"]])


def manifest_file(digest: str) -> str:
    return f"{MANIFESTS}/{digest}.json.bz2"


def write_manifest(digest: str, saved: Mapping[str, object]) -> None:
    """Write a manifest's file. bzip2 packs transcripts a quarter smaller than gzip does."""
    with replacing(manifest_file(digest)) as scratch:
        scratch.write_bytes(bz2.compress(to_json(saved)))


def read_manifest(digest: str) -> dict[str, Any]:
    return json.loads(bz2.decompress(Path(manifest_file(digest)).read_bytes()))
