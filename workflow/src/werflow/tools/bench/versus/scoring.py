"""Word error rates. A rival's lattices are scored as werflow's are, with weights chosen on dev."""

import gzip
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from werflow.common.files import read_json, read_lines
from werflow.config.recognition import Score
from werflow.decoding.paths import Weights, best_paths
from werflow.kaldi import install
from werflow.kaldi.programs import Kaldi
from werflow.kaldi.vectors import read_symbols
from werflow.scoring.errors import Counts, count
from werflow.scoring.tokens import Tokenizer
from werflow.scoring.weights import choose
from werflow.tools.bench.versus.setup import Metrics, Setup, failure

DECODED = ("dev", "test")


def score_files(owner: str) -> dict[str, str]:
    return {name: f"results/{owner}/decode/{name}/score.json" for name in DECODED}


def our_rates(folder: Path, owner: str) -> Metrics:
    files = score_files(owner)
    return {f"{name}_wer": read_json(folder / path)["wer"] for name, path in files.items()}


def rivals_rates(
    setup: Setup, folder: Path, decodings: Mapping[str, str], words: str, score: Score
) -> Metrics:
    """`decodings` has each set's folder of `lat.*.gz`. A missing hypothesis counts as deletions."""
    symbols, tokens = read_symbols(folder / words), Tokenizer(score.ignore, {}, False, False)

    def errors(name: str, grid: Sequence[Weights]) -> list[Counts]:
        if not (parts := sorted((folder / decodings[name]).glob("lat.*.gz"))):
            raise failure(folder, f"no lattices were made for {name}")
        with TemporaryDirectory(dir=folder) as scratch:
            whole = Path(scratch, "lattices")
            whole.write_bytes(b"".join(gzip.decompress(part.read_bytes()) for part in parts))
            kaldi = Kaldi(install.locate(), Path(scratch), threads=setup.threads)
            found = best_paths(kaldi, [whole], grid)
        lines = (line.split() for _, line in read_lines(folder / "data" / name / "text"))
        references = {key: tokens(text) for key, *text in lines}
        said = ({k: tokens([symbols[n] for n in ids]) for k, ids in p.items()} for p in found)
        return [
            sum((count(text, each.get(key, [])) for key, text in references.items()), Counts())
            for each in said
        ]

    grid = list(product(score.lm_weights, score.penalties))
    dev = dict(zip(grid, errors("dev", grid), strict=True))
    best = choose(dev)
    return {"rival_dev_wer": dev[best].rate, "rival_test_wer": errors("test", [best])[0].rate}
