"""Sample this machine until standard input ends, as it does when whoever started us is gone."""

import argparse
import os
import signal
from contextlib import suppress
from pathlib import Path

from werflow.common.errors import WerflowError
from werflow.monitor.sampler import Monitor


def running_steps(folder: Path | None) -> list[str]:
    try:
        names = os.listdir(folder) if folder else []
    except FileNotFoundError:  # no step has started yet
        return []
    return sorted(name for name in names if not name.startswith("."))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m werflow.monitor", description=__doc__)
    parser.add_argument("folder", type=Path, help="where the CSV files go")
    parser.add_argument("--running", type=Path, metavar="DIR", help="has a file per running step")
    parser.add_argument("--interval", type=float, default=1.0, metavar="SECONDS")
    args = parser.parse_args()
    try:
        monitor = Monitor(args.folder, lambda: running_steps(args.running), args.interval)
    except WerflowError as error:
        parser.error(str(error))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt, OSError), monitor:
        while os.read(0, 4096):
            pass


if __name__ == "__main__":
    main()
