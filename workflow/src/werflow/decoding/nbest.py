"""N-best lists from lattices, and their rescoring with a neural language model."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from werflow.common.files import read_json
from werflow.common.screen import Countdown
from werflow.decoding.paths import Weights
from werflow.kaldi.programs import Kaldi
from werflow.kaldi.vectors import read_vectors
from werflow.lang.words import joined

BEAM = 8  # in the LM's units: a neural LM seldom makes up for a path 3,000 times less likely


class Hypothesis(NamedTuple):
    """One path of an N-best list. Its costs are negated natural logarithms."""

    words: list[int]
    acoustic: float
    graph: float
    neural: float = 0


NbestLists = dict[str, list[Hypothesis]]


def _costs(path: Path) -> list[float]:
    return [float(line.split()[-1]) for line in path.read_bytes().splitlines()]


def nbest_lists(kaldi: Kaldi, lattices: Path, weights: Weights, count: int) -> NbestLists:
    """Each utterance's N-best list, of at most `count` paths, best first."""
    if not lattices.stat().st_size:
        return {}
    folder, scale = kaldi.folder(), f"--acoustic-scale={1 / weights[0]}"
    words, graph, acoustic = (folder / name for name in ("words", "graph", "acoustic"))
    kaldi.run(
        ["lattice-add-penalty", f"--word-ins-penalty={weights[1]}", f"ark:{lattices}", "ark:-"],
        ["lattice-prune", scale, f"--beam={BEAM}", "ark:-", "ark:-"],
        ["lattice-to-nbest", scale, f"--n={count}", "ark:-", "ark:-"],
        ["lattice-add-penalty", f"--word-ins-penalty={-weights[1]}", "ark:-", "ark:-"],
        ["nbest-to-linear", "ark:-", "", *(f"ark,t:{path}" for path in (words, graph, acoustic))],
    )
    lists: NbestLists = {}
    paths = zip(read_vectors(words), _costs(acoustic), _costs(graph), strict=True)
    for (key, ids), acoustic_cost, graph_cost in paths:
        utterance = key.rpartition("-")[0]  # Kaldi appends the rank
        lists.setdefault(utterance, []).append(Hypothesis(ids.tolist(), acoustic_cost, graph_cost))
    return lists


def spoken(symbols: Mapping[int, str], ignored: Container[str], ids: Iterable[int]) -> list[str]:
    """The words of a path, with subword units joined and `ignored` words left out."""
    return [word for word in joined(symbols[n] for n in ids) if word not in ignored]


def with_neural_costs(
    lists: NbestLists,
    words: Callable[[list[int]], list[str]],
    costs: Callable[[Sequence[str]], list[float]],
) -> NbestLists:
    """The lists with their neural LM costs filled in. A list of one path needs none."""
    scored, countdown = dict(lists), Countdown("Neural LM")
    for done, (key, rivals) in enumerate(lists.items(), 1):
        if len(rivals) > 1:
            neural = costs([" ".join(words(rival.words)) for rival in rivals])
            scored[key] = [h._replace(neural=cost) for h, cost in zip(rivals, neural, strict=True)]
        countdown(done, len(lists))
    return scored


def read_lists(path: Path) -> NbestLists:
    return {key: [Hypothesis(*row) for row in rows] for key, rows in read_json(path).items()}


def _tree(hypotheses: Sequence[Hypothesis], share: float) -> Iterator[str]:
    """An acceptor of these word sequences alone, in the text form of a lattice."""
    arcs: dict[tuple[int, int], int] = {}
    finals = {}
    for hypothesis in hypotheses:
        state = 0
        for word in hypothesis.words:
            state = arcs.setdefault((state, word), len(arcs) + 1)
        finals[state] = share * hypothesis.neural
    yield from (f"{start} {end} {word} {word} 0,0\n" for (start, word), end in arcs.items())
    yield from (f"{state} {cost},0\n" for state, cost in finals.items())


def interpolate(
    kaldi: Kaldi, lattices: Path, lists: Mapping[str, Sequence[Hypothesis]], share: float, out: Path
) -> None:
    """The lattices, cut down to the lists' paths, with `share` of each LM cost neural."""
    if not lists:
        out.write_bytes(b"")
        return
    trees = kaldi.folder() / "trees.txt"
    with open(trees, "w", encoding="utf-8") as stream:
        for key, hypotheses in lists.items():
            stream.writelines([f"{key} \n", *_tree(hypotheses, share), "\n"])
    kaldi.run(
        ["lattice-scale", f"--lm-scale={1 - share}", f"ark:{lattices}", "ark:-"],
        ["lattice-compose", "ark:-", f"ark:{trees}", f"ark:{out}"],
    )
