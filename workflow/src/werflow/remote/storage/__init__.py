"""Data from URLs and git repositories, and results to Cloud Storage."""

from werflow.remote.storage.archives import unpack
from werflow.remote.storage.download import fetch
from werflow.remote.storage.repositories import checkout
from werflow.remote.storage.uploads import result_files, upload

__all__ = ["checkout", "fetch", "result_files", "unpack", "upload"]
