"""The liGRU's WER beside pytorch-kaldi's under its own settings, seed by seed.

python benchmarks/ligru_seeds.py CORPUS WORK_FOLDER PYTORCH_KALDI SEED...
"""

import sys
from dataclasses import replace
from pathlib import Path

from werflow.tools.bench.versus.networks import LIGRU, compare
from werflow.tools.bench.versus.setup import Setup

SHOWN = ("dev_wer", "test_wer", "rival_dev_wer", "rival_test_wer")


def main(corpus: str, work: str, checkout: str, *seeds: str) -> None:
    setup = Setup(Path(corpus), Path(work), Path(checkout))
    for seed in seeds:
        found = compare(setup, replace(LIGRU, seed=int(seed)))
        print(f"seed {seed}:", *(f"{name} {found[name]:.2f}" for name in SHOWN), flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 5:
        sys.exit(__doc__)
    main(*sys.argv[1:])
