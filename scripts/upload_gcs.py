#!/usr/bin/env python3
"""Send a results folder to Cloud Storage, skipping what is already there."""

import argparse
import sys
from pathlib import Path

from werflow.common.errors import WerflowError
from werflow.remote.storage import result_files, upload


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", help="gs://bucket/prefix")
    parser.add_argument("--results", type=Path, default=Path("results"), help="default: results")
    arguments = parser.parse_args()
    files = result_files(arguments.results)
    try:
        sent = upload(arguments.results, files, arguments.url, arguments.results / "upload.json")
    except WerflowError as error:
        sys.exit(f"error: {error}")
    print(f"{arguments.url}: {len(sent)} sent, {len(files) - len(sent)} already there.")


if __name__ == "__main__":
    main()
