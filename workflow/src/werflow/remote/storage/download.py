"""Bringing a file from a URL: retried, resumed, checksummed and cached."""

import os
import re
import shutil
from collections.abc import Callable
from pathlib import Path
from urllib.parse import unquote

from werflow.common.errors import WerflowError
from werflow.common.files import link_or_copy, replacing
from werflow.common.redact import redact
from werflow.remote.storage import web
from werflow.remote.storage.local import cache_entry
from werflow.remote.storage.partial import CachedFile
from werflow.remote.storage.retry import Transient, back_off
from werflow_runtime.files import sha256_of


def fetch(
    url: str,
    target: Path,
    sha256: str | None = None,
    progress: Callable[[str], None] | None = None,
) -> None:
    """Put the file at `url` in `target`, whole or not at all. `progress` gets lines for a log."""
    shown = redact(url)

    def say(message: str) -> None:
        if progress:
            progress(f"{shown}: {message}")

    try:
        if sha256 is not None and not re.fullmatch(r"[0-9a-fA-F]{64}", sha256):
            raise WerflowError(f"'{sha256}' is not a sha256: that has 64 hexadecimal digits.")
        expected = sha256.lower() if sha256 else None
        if url.startswith("file://"):
            _copy(url, target, expected)
        elif url.startswith(("https://", "http://", "gs://")):
            with cache_entry("downloads", expected or url) as folder:
                download = CachedFile(folder, say)
                if (expected and download.intact) or not _update(url, download, expected):
                    say("taken from the cache")
                with replacing(target) as scratch:  # a corpus should not fill the disk twice
                    link_or_copy(download.whole, scratch)
        else:
            raise WerflowError("a URL must start with https://, http://, gs:// or file://.")
    except WerflowError as error:
        raise WerflowError(f"{shown}: {redact(str(error))}") from None
    except OSError as error:
        raise WerflowError(
            f"{shown}: {error.strerror}: {error.filename or target}. Check the path and the free "
            "space; WERFLOW_CACHE moves the cache."
        ) from None
    say(f"done, {target.stat().st_size / 1e6:,.1f} MB")


def _copy(url: str, target: Path, expected: str | None) -> None:
    path = unquote(url.removeprefix("file://").removeprefix("localhost"))
    if not path.startswith("/"):
        raise WerflowError("a file URL needs an absolute path, as in file:///data/corpus.tar.")
    if not os.path.isfile(path):
        raise WerflowError("there is no such file.")
    with replacing(target) as scratch:
        shutil.copyfile(path, scratch)
        if expected and (actual := sha256_of(scratch)) != expected:
            raise _wrong_checksum(actual, expected)


def _update(url: str, download: CachedFile, expected: str | None) -> bool:
    """Attempt until the cache has the file. False if its old copy stands."""
    failures, furthest = 0, download.received
    while True:
        try:
            return _attempt(url, download, expected)
        except Transient as failure:
            if download.intact and not download.received:
                download.say(f"cannot tell whether it changed: {failure}")
                return False
            # A long download over a poor line may be cut any number of times, if it gains ground.
            failures = 1 if download.received > furthest else failures + 1
            furthest = max(furthest, download.received)
            download.say(str(failure))
            if not back_off(failure, failures):
                raise WerflowError(
                    f"{failure}. Run again later: what has arrived is kept."
                ) from None


def _attempt(url: str, download: CachedFile, expected: str | None) -> bool:
    if url.startswith("gs://"):
        from werflow.remote.storage import gcs

        changed = gcs.receive(url, download)
    else:
        changed = web.receive(url, download, checksummed=bool(expected))
    if not changed:
        return False
    actual = sha256_of(download.part)
    if expected and actual != expected:
        download.discard()
        if download.resumed:
            raise Transient("the resumed parts do not add up to the checksum", wait=0)
        raise _wrong_checksum(actual, expected)
    download.keep(actual)
    return True


def _wrong_checksum(actual: str, expected: str) -> WerflowError:
    return WerflowError(
        f"its sha256 is {actual}, not {expected}. The file was discarded. If its publisher changed "
        "it and you trust the change, update the checksum."
    )
