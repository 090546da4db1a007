"""How Cloud Storage names objects and tells their contents apart."""

import base64
import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

import google_crc32c

from werflow.common.errors import WerflowError
from werflow.remote.storage.local import BLOCK


def split_url(url: str) -> tuple[str, str]:
    """The bucket and the name. As in Google's own tools, the name is taken literally.

    >>> split_url("gs://corpora/an4/a b.tar")
    ('corpora', 'an4/a b.tar')
    """
    match = re.fullmatch(r"gs://([a-z0-9][a-z0-9._-]*[a-z0-9])(?:/(.*))?", url)
    if not match:
        raise WerflowError("this is not of the form gs://bucket/name, with a lower-case bucket.")
    return match[1], match[2] or ""


@dataclass(frozen=True)
class Content:
    """The size and checksums of a local file."""

    size: int
    crc32c: str
    sha256: str

    @classmethod
    def of(cls, path: Path) -> "Content":
        size, crc, sha = 0, google_crc32c.Checksum(), hashlib.sha256()
        with open(path, "rb") as stream:
            while block := stream.read(BLOCK):
                size += len(block)
                crc.update(block)
                sha.update(block)
        return cls(size, base64.b64encode(crc.digest()).decode(), sha.hexdigest())


@dataclass(frozen=True)
class StoredObject:
    """The size, checksum and version of an object in a bucket."""

    size: int
    crc32c: str
    generation: int

    def has(self, content: Content) -> bool:
        return (self.size, self.crc32c) == (content.size, content.crc32c)
