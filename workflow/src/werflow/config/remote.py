"""Keys that name things on other machines, and the URLs that may stand for paths."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Annotated
from urllib.parse import unquote

from pydantic import AfterValidator, Field

from werflow.common.errors import WerflowError, suggest
from werflow.config.base import Name, Section

SCHEMES = ("https", "http", "gs", "file")


def is_url(text: str) -> bool:
    return bool(re.match(r"[A-Za-z][A-Za-z0-9+]*://", text))


def _inner(path: str) -> str:
    if path.startswith("/") or ".." in PurePosixPath(path).parts:
        raise ValueError(f"the path {path!r} must be relative, and without `..`.")
    return path


def _bucket(url: str) -> str:
    if not re.fullmatch(r"gs://[a-z0-9][a-z0-9._-]*[a-z0-9](/.*)?", url):
        raise ValueError("expected gs://bucket/prefix, with a lower-case bucket.")
    return url


@dataclass(frozen=True)
class Link:
    """A URL with its options.

    >>> Link.parse("gs://corpora/digits.zip#path=data/my%20dev")
    Link(url='gs://corpora/digits.zip', sha256=None, path='data/my dev')
    """

    url: str
    sha256: str | None = None
    path: str | None = None
    """A file or folder inside the archive."""

    @classmethod
    def parse(cls, text: str) -> "Link":
        url, _, fragment = text.partition("#")
        if url.partition("://")[0] not in SCHEMES:
            raise WerflowError("a URL must start with https://, http://, gs:// or file://.")
        options, known = {}, ("sha256", "path")
        for key, _, value in (part.partition("=") for part in fragment.split("&") if part):
            if key not in known or key in options:
                raise WerflowError(f"an unknown or repeated option after `#`.{suggest(key, known)}")
            options[key] = unquote(value)
        if (sha256 := options.get("sha256")) is not None:
            if not re.fullmatch(r"[0-9a-fA-F]{64}", sha256):
                raise WerflowError(f"{sha256!r} is not a sha256: that has 64 hexadecimal digits.")
            sha256 = sha256.lower()
        try:
            return cls(url, sha256, _inner(options["path"]) if "path" in options else None)
        except ValueError as error:
            raise WerflowError(str(error)) from None


class Repository(Section):
    url: str = Field(min_length=1)
    """A git URL or path."""
    ref: str = Field(default="main", min_length=1)
    """A branch, tag or commit. A branch stays at the commit that was first fetched."""
    path: Annotated[str, AfterValidator(_inner)] = "."
    """The folder inside it that goes on Python's path."""


class Remote(Section):
    upload: Annotated[str, AfterValidator(_bucket)] | None = None
    """`gs://bucket/prefix`, to which the target `results/upload.json` sends the results."""
    upload_clips: bool = False
    """Also send the clips of people's speech that the report plays."""
    repositories: dict[Name, Repository] = Field(default_factory=dict)
    """Git repositories by name, from which a model's `library` may be imported."""
