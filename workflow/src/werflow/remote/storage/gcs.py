"""The only place that talks to Cloud Storage. Its library is slow to load, so import this late."""

import io
import mimetypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import google.auth
import requests
import urllib3
from google.api_core import exceptions
from google.auth.credentials import AnonymousCredentials
from google.auth.exceptions import DefaultCredentialsError, GoogleAuthError, TransportError
from google.cloud.storage import Blob, Client
from google.cloud.storage.exceptions import DataCorruption, InvalidResponse
from google.cloud.storage.retry import DEFAULT_RETRY

from werflow.common.errors import WerflowError
from werflow.remote.storage.objects import Content, StoredObject, split_url
from werflow.remote.storage.partial import CachedFile
from werflow.remote.storage.retry import TIMEOUT, TRANSIENT_STATUSES, Transient

RETRY = DEFAULT_RETRY.with_timeout(120)
CHUNK = 16 * 2**20  # the library's default holds 100 MB in memory for each thread
LOG_IN = "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS."


def _client(reading: bool) -> Client:
    credentials = AnonymousCredentials()
    if not os.environ.get("STORAGE_EMULATOR_HOST"):
        try:
            credentials, _ = google.auth.default(scopes=Client.SCOPE)  # type: ignore[assignment]
        except DefaultCredentialsError:
            if not reading:  # a public bucket can be read by anyone
                raise WerflowError(f"no Google credentials were found. {LOG_IN}") from None
    return Client(project=None, credentials=credentials)


@contextmanager
def _translated() -> Iterator[None]:
    """Turn the library's many exceptions into `Transient` or `WerflowError`."""
    try:
        yield
    except exceptions.RetryError as error:
        status = getattr(error.cause, "code", None) or getattr(
            getattr(error.cause, "response", None), "status_code", None
        )
        raise Transient(f"Cloud Storage kept failing ({status or 'no connection'})") from None
    except exceptions.GoogleAPICallError as error:
        status = int(error.code or 0)
        answer = f"Cloud Storage answered {status}"
        if status in TRANSIENT_STATUSES:
            raise Transient(answer) from None
        if status in (401, 403):
            raise WerflowError(f"{answer}: access is denied. {LOG_IN}") from None
        if status == 404:
            raise WerflowError(f"{answer}: no such bucket or object. Check the URL.") from None
        raise WerflowError(f"{answer}: {error.message}") from None
    except DataCorruption:
        raise Transient("the data was damaged on the way") from None
    except GoogleAuthError as error:
        if isinstance(error, TransportError) or error.retryable:
            raise Transient("Google's token service cannot be reached") from None
        raise WerflowError(f"the Google credentials do not work ({error}). {LOG_IN}") from None
    except (requests.RequestException, urllib3.exceptions.HTTPError, InvalidResponse) as error:
        raise Transient(f"the connection failed ({type(error).__name__})") from None


def receive(url: str, download: CachedFile) -> bool:
    """Complete `download.part`. False if the cached file is current, and nothing was needed."""
    bucket, name = split_url(url)
    if not name or name.endswith("/"):
        raise WerflowError("this names a folder. Name one object, such as an archive.")
    with _translated(), _client(reading=True) as client:
        blob = client.bucket(bucket).blob(name)
        blob.reload(retry=None, timeout=TIMEOUT)
        stored = _stored(blob)
        version = f"{stored.generation} {stored.crc32c}"
        if download.holds(version):
            return False
        if download.received and download.version == version:
            download.resume(stored.size)
        else:
            download.start(version, stored.size)
        if download.received < stored.size:
            start = download.received or None
            # A reloaded blob would follow its `mediaLink`, which may bypass a custom endpoint.
            blob.bucket.blob(name, generation=stored.generation).download_to_file(
                download, start=start, raw_download=True, checksum=None, retry=None, timeout=TIMEOUT
            )
    if download.received < stored.size:
        raise Transient("the connection closed early")
    # The library checks no download that was resumed.
    if not stored.has(Content.of(download.part)):
        download.discard()
        raise Transient("the data was damaged on the way")
    return True


def _stored(blob: Blob) -> StoredObject:
    return StoredObject(blob.size, blob.crc32c, blob.generation)


class _Head(io.FileIO):
    """A file up to the size at which it was checksummed: logs grow while they are being sent."""

    def __init__(self, path: Path, size: int) -> None:
        super().__init__(path)
        self.size = size

    def read(self, size: int | None = -1, /) -> bytes:
        left = self.size - self.tell()
        return super().read(left if size is None or size < 0 else min(size, left))


class BucketFolder:
    """The objects under one `gs://bucket/prefix`, by their names below it."""

    def __init__(self, url: str) -> None:
        bucket, prefix = split_url(url)
        self._prefix = f"{prefix.strip('/')}/".lstrip("/")
        self._bucket = _client(reading=False).bucket(bucket)

    def listing(self) -> dict[str, StoredObject]:
        with _translated():
            blobs = self._bucket.list_blobs(prefix=self._prefix, retry=RETRY, timeout=TIMEOUT)
            return {blob.name.removeprefix(self._prefix): _stored(blob) for blob in blobs}

    def delete(self, name: str) -> None:
        with _translated():
            try:
                self._bucket.delete_blob(self._prefix + name, retry=RETRY, timeout=TIMEOUT)
            except exceptions.NotFound:
                return

    def send(self, name: str, path: Path, content: Content, replaces: StoredObject | None) -> None:
        blob = self._bucket.blob(self._prefix + name, chunk_size=CHUNK)
        blob.crc32c = content.crc32c
        kind, encoding = mimetypes.guess_type(name)
        with _translated(), _Head(path, content.size) as stream:
            try:
                blob.upload_from_file(
                    stream,
                    size=content.size,
                    content_type=None if encoding else kind,
                    if_generation_match=replaces.generation if replaces else 0,
                    checksum="crc32c",
                    retry=RETRY,
                    timeout=TIMEOUT,
                )
            except exceptions.PreconditionFailed:
                # Either our own first attempt arrived and its answer was lost, or a rival's did.
                blob.reload(retry=RETRY, timeout=TIMEOUT)
                if not _stored(blob).has(content):
                    raise WerflowError(
                        "something else wrote this object meanwhile. Give each run its own prefix."
                    ) from None
        if not _stored(blob).has(content):
            raise Transient("the stored object differs from the file, which may have changed")
