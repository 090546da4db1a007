"""Compare werflow with pytorch-kaldi, Kaldi's scripts and a bare training loop."""

import argparse
import sys
from pathlib import Path

from werflow.common.errors import WerflowError
from werflow.tools.bench.versus import ROWS, Setup


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m werflow.tools.bench.versus", description=__doc__)
    add = parser.add_argument
    add("corpus", type=Path, help="a folder with data/{train,dev,test}, a lexicon and an LM")
    add("--work", type=Path, required=True, help="for the runs; the prepared data is reused")
    add("--rows", nargs="+", choices=ROWS, help="default: the CPU rows that can run")
    add("--pytorch-kaldi", type=Path, help="a checkout; default: a plain PyTorch baseline")
    add("--kaldi", type=Path, help="a checkout with egs/wsj/s5, for the alignment row")
    add("--epochs", type=int, default=Setup.epochs)
    add("--threads", type=int, default=Setup.threads)
    return parser


def main() -> None:
    options = vars(_parser().parse_args())
    usual = ["ligru", "mlp", "overhead", *(["alignment"] if options["kaldi"] else [])]
    rows = options.pop("rows") or usual
    try:
        setup = Setup(**options)
        rivals = {"overhead": "a bare loop", "alignment": "Kaldi's scripts"}
        for row in rows:
            print(f"{row}, against {rivals.get(row, setup.rival)}:", flush=True)
            for name, value in ROWS[row](setup).items():
                print(f"  {name:32}{value:12.3f}", flush=True)
    except WerflowError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
