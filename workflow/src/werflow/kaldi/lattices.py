"""Making lattices from acoustic scores, and reading words out of them."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from werflow.kaldi.programs import Kaldi
from werflow.kaldi.vectors import parse_vectors

Weights = tuple[float, float]
"""LM weight and word insertion penalty."""
Paths = dict[str, list[int]]


def generate(
    kaldi: Kaldi,
    program: str,
    options: dict[str, float],
    model: str | Path,
    graph: str | Path,
    archive: str | Path,
    lattices: Path,
) -> None:
    """Decode with `latgen-faster-mapped` or `gmm-latgen-faster`."""
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    files = [kaldi.plain(model), kaldi.plain(graph), f"ark:{archive}", f"ark:{lattices}"]
    kaldi.run([program, *flags, "--allow-partial=true", *files])


def concatenate(parts: Sequence[str | Path], whole: Path) -> Path:
    with open(whole, "wb") as target:
        for part in parts:
            with open(part, "rb") as source:
                shutil.copyfileobj(source, target)
    return whole


def best_paths(kaldi: Kaldi, parts: Sequence[str | Path], grid: Sequence[Weights]) -> list[Paths]:
    """Each utterance's best word ids, at every point of a grid."""
    whole = concatenate(parts, kaldi.scratch / "all.lat")

    def penalise(penalty: float) -> Path:
        # Alignments are most of a lattice's bytes, and would be read again for every weight.
        target = kaldi.scratch / f"penalty{penalty}.lat"
        kaldi.run(
            ["lattice-rmali", f"ark:{whole}", "ark:-"],
            ["lattice-add-penalty", f"--word-ins-penalty={penalty}", "ark:-", f"ark:{target}"],
        )
        return target

    def search(point: Weights) -> Paths:
        scale, source = f"--acoustic-scale={1 / point[0]}", penalised[point[1]]
        text = kaldi.run(["lattice-best-path", "--verbose=-1", scale, f"ark:{source}", "ark,t:-"])
        return {key: ids.tolist() for key, ids in parse_vectors(text.encode(), source)}

    penalties = sorted({penalty for _, penalty in grid})
    penalised = dict(zip(penalties, kaldi.map(penalise, penalties), strict=True))
    return kaldi.map(search, grid)
