"""WER against CPU time for several searches, from the files that a finished run keeps in `work/`.

    python benchmarks/beams.py DATASET final.mdl HCLG.fst words.txt INPUT... [--gmm]
        [--rescore G.fst G.carpa] [--searches 13/8/7000 11/6/2000]

INPUT is a network's packed scores or, with `--gmm`, features. Only DATASET's utterances are
decoded. A search is `beam/lattice_beam/max_active`. Its WER is the best of the default sweep.
"""

import argparse
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from common import cpu_seconds

from werflow.common.errors import Problems
from werflow.common.files import read_json
from werflow.config.recognition import Decode, ScoreSettings
from werflow.corpus.datasets import read_dataset
from werflow.corpus.text import Reference
from werflow.decoding.rescoring import rescore
from werflow.decoding.scores import read_scores
from werflow.decoding.search import decode_features, decode_scores
from werflow.kaldi import install
from werflow.kaldi.ark import read_ark
from werflow.kaldi.programs import Kaldi
from werflow.scoring.decoded import DecodedSet, tokenizer
from werflow.scoring.tuning import tune_weights

SEARCHES = ["13/8/7000", "13/6/7000", "13/6/2000", "11/6/2000", "11/4/1000", "9/4/1000"]


@contextmanager
def timed(name: str) -> Iterator[None]:
    before = cpu_seconds() + time.process_time()
    yield
    print(f"{name} {cpu_seconds() + time.process_time() - before:5.1f} s", end=", ")


def measure(kaldi: Kaldi, given: argparse.Namespace, search: Decode) -> None:
    said = {u.id: Reference(u.id, u.speaker, u.text) for u in read_dataset(given.set, Problems())}
    read, decode = (read_ark, decode_features) if given.gmm else (read_scores, decode_scores)
    matrices = (each for path in given.inputs for each in read(path) if each[0] in said)
    lattices, weights, options = kaldi.scratch / "lat", kaldi.scratch / "weights", ScoreSettings()
    with timed("search"):
        decode(kaldi, search, given.model, given.graph, matrices, lattices)
    print(f"lattices {lattices.stat().st_size / 1e6:5.1f} MB", end=", ")
    if given.rescore:
        with timed("rescoring"):
            old, new = given.rescore
            rescore(kaldi, lattices, old, new, lattices := kaldi.scratch / "rescored")
    with timed("sweep"):
        dev = DecodedSet([[lattices]], given.words, list(said.values()), {})
        tune_weights(kaldi, [dev], options, tokenizer(options, None), weights)
    print(f"WER {min(row['wer'] for row in read_json(weights)['grid']):.2f}%", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set")
    for name in ("model", "graph", "words"):
        parser.add_argument(name, type=Path)
    parser.add_argument("inputs", type=Path, nargs="+")
    parser.add_argument("--gmm", action="store_true")
    parser.add_argument("--rescore", type=Path, nargs=2)
    parser.add_argument("--searches", nargs="+", default=SEARCHES)
    given = parser.parse_args()
    for each in given.searches:
        beam, lattice_beam, most = each.split("/")
        print(f"{each:12}", end="")
        with tempfile.TemporaryDirectory() as folder:
            search = Decode(
                beam=float(beam), lattice_beam=float(lattice_beam), max_active=int(most)
            )
            measure(Kaldi(install.locate(), Path(folder)), given, search)


if __name__ == "__main__":
    main()
