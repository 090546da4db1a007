"""One attempt at a download over HTTP."""

import re

import requests
import urllib3

from werflow.common.errors import WerflowError
from werflow.remote.storage.local import BLOCK
from werflow.remote.storage.partial import CachedFile
from werflow.remote.storage.retry import TIMEOUT, TRANSIENT_STATUSES, Transient, retry_after


def receive(url: str, download: CachedFile, checksummed: bool) -> bool:
    """Complete `download.part`. False if the cached file is current, and nothing was needed."""
    headers = {"Accept-Encoding": "identity"}
    # With neither a version nor a checksum, halves of two different files could be joined unseen.
    if download.received and (download.version or checksummed):
        headers["Range"] = f"bytes={download.received}-"
        if download.version:
            headers["If-Range"] = download.version
    try:
        with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT) as response:
            _check_status(response, download)
            if download.holds(_version(response)):
                return False
            _position(response, download)
            while block := response.raw.read1(BLOCK, decode_content=False):
                download.write(block)
    except (requests.ConnectionError, requests.Timeout, urllib3.exceptions.HTTPError) as error:
        # The library's own message quotes the URL in pieces that redaction cannot recognise.
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            raise WerflowError(
                "the server's certificate is not trusted. For a private authority, set "
                "REQUESTS_CA_BUNDLE to its certificate."
            ) from None
        raise Transient(f"the connection failed ({type(error).__name__})") from None
    except (requests.RequestException, ValueError) as error:
        raise WerflowError(
            f"cannot be requested ({type(error).__name__}). Check the URL."
        ) from None
    if download.total is not None and download.received < download.total:
        raise Transient("the connection closed early")
    return True


def _check_status(response: requests.Response, download: CachedFile) -> None:
    status = response.status_code
    answer = f"the server answered {status} {response.reason}"
    if status == 416 and download.received:
        download.discard()
        raise Transient(answer, wait=0)
    if status in TRANSIENT_STATUSES:
        raise Transient(answer, retry_after(response.headers))
    if status in (401, 403):
        raise WerflowError(f"{answer}. Put a valid login for this host in ~/.netrc.")
    if status not in (200, 206):
        raise WerflowError(f"{answer}. Check the URL.")


def _version(response: requests.Response) -> str:
    tag = response.headers.get("ETag", "")
    weak = not tag or tag.startswith("W/")  # a weak tag does not promise the same bytes
    return response.headers.get("Last-Modified", "") if weak else tag


def _position(response: requests.Response, download: CachedFile) -> None:
    """Carry on from what has arrived only if the server does."""
    if response.status_code == 200:
        length = response.headers.get("Content-Length", "")
        download.start(_version(response), int(length) if length.isdecimal() else None)
        return
    span = re.fullmatch(r"bytes (\d+)-\d+/(\d+|\*)", response.headers.get("Content-Range", ""))
    changed = download.version and _version(response) not in ("", download.version)
    if not span or int(span[1]) != download.received or changed:
        download.discard()
        raise Transient("the server sent a part that does not fit", wait=0)
    download.resume(None if span[2] == "*" else int(span[2]))
