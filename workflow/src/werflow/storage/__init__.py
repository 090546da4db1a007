"""Data from URLs and git repositories, and results to Cloud Storage."""

from werflow.storage.archives import unpack
from werflow.storage.download import fetch
from werflow.storage.repositories import checkout
from werflow.storage.uploads import result_files, upload

__all__ = ["checkout", "fetch", "result_files", "unpack", "upload"]
