#!/usr/bin/env python3
"""Run a command, record the GPUs, CPU and RAM meanwhile, and exit with the command's status."""

import argparse
import sys
from pathlib import Path

from werflow.common.errors import WerflowError
from werflow.monitor import run_monitored


def main() -> int:
    parser = argparse.ArgumentParser(usage="%(prog)s [options] -- COMMAND...", description=__doc__)
    add = parser.add_argument
    add("--out", type=Path, default="results/monitor", metavar="DIR", help="default: %(default)s")
    add("--step", metavar="NAME", help="the samples' label; default: the program's name")
    add("--interval", type=float, default=1.0, metavar="SECONDS", help="default: %(default)s")
    add("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    args = parser.parse_args()
    command = args.command[1:] if args.command[:1] == ["--"] else args.command
    if not command:
        parser.error("give a command after --")
    try:
        return run_monitored(command, args.out, args.step, args.interval)
    except WerflowError as error:
        parser.error(str(error))


if __name__ == "__main__":
    sys.exit(main())
