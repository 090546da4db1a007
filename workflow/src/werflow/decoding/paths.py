"""Reading words out of lattices: the best path, or minimum Bayes risk (MBR)."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from werflow.decoding.lattices import unpacked
from werflow.kaldi.programs import Kaldi
from werflow.kaldi.vectors import parse_vectors

Weights = tuple[float, float]
"""LM weight and word insertion penalty."""
Paths = dict[str, list[int]]

MBR_BEAM = 6  # a path this far behind the best is 400 times less likely


def _penalised(
    kaldi: Kaldi, parts: Sequence[str | Path], grid: Sequence[Weights]
) -> dict[float, str]:
    """A read specifier for each of the grid's penalties."""
    folder = kaldi.folder()
    # Alignments would be read again for every weight.
    kaldi.run(["lattice-rmali", f"ark:{unpacked(kaldi, *parts)}", bare := f"ark:{folder}/bare.lat"])

    def penalise(penalty: float) -> str:
        target = f"ark:{folder}/penalty{penalty}.lat"
        kaldi.run(["lattice-add-penalty", f"--word-ins-penalty={penalty}", bare, target])
        return target

    penalties = sorted({penalty for _, penalty in grid})
    return dict(zip(penalties, kaldi.map(penalise, penalties), strict=True))


def _paths(text: str) -> Paths:
    return {key: ids.tolist() for key, ids in parse_vectors(text.encode(), "the lattices' words")}


def best_paths(kaldi: Kaldi, parts: Sequence[str | Path], grid: Sequence[Weights]) -> list[Paths]:
    """Each utterance's best word ids, at every point of a grid."""
    penalised = _penalised(kaldi, parts, grid)

    def search(point: Weights) -> Paths:
        scale, source = f"--acoustic-scale={1 / point[0]}", penalised[point[1]]
        return _paths(kaldi.run(["lattice-best-path", scale, source, "ark,t:-"]))

    return kaldi.map(search, grid)


def mbr_paths(
    kaldi: Kaldi, systems: Sequence[Sequence[str | Path]], grid: Sequence[Weights]
) -> list[Paths]:
    """The words with the fewest expected errors, under the mean of the systems' posteriors."""
    penalised = [_penalised(kaldi, parts, grid) for parts in systems]

    def search(point: Weights) -> Paths:
        scale = f"--acoustic-scale={1 / point[0]}"
        sources = [system[point[1]] for system in penalised]
        # Each puts out lattices that are scaled already.
        gather = ["lattice-combine" if len(sources) > 1 else "lattice-scale", scale, *sources]
        return _paths(
            kaldi.run(
                [*gather, "ark:-"],
                ["lattice-prune", f"--beam={MBR_BEAM}", "ark:-", "ark:-"],
                ["lattice-mbr-decode", "ark:-", "ark,t:-"],
            )
        )

    return kaldi.map(search, grid)


def chosen_paths(
    kaldi: Kaldi, systems: Sequence[Sequence[Path]], grid: Sequence[Weights], mbr: bool
) -> list[Paths]:
    """Each utterance's word ids at every point of a grid, by best path or by MBR.

    `systems[system][chunk]` is a lattice file. Several systems are always combined by MBR.
    """
    if len(grid) > 1:  # Kaldi would log a line for each utterance at each point
        kaldi = replace(kaldi, log=None)
    if mbr or len(systems) > 1:
        return mbr_paths(kaldi, systems, grid)
    return best_paths(kaldi, systems[0], grid)
