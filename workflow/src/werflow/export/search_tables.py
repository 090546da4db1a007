"""Writing `search.npz`, which has Kaldi's graph and LMs in the form that the runtime searches."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from werflow.kaldi.const_arpa import read_const_arpa
from werflow.kaldi.fst import read_const_fst
from werflow.kaldi.programs import Kaldi
from werflow.kaldi.transitions import Transitions, read_transitions
from werflow.kaldi.tree import biphone_pdfs
from werflow.kaldi.vectors import read_symbols
from werflow_runtime.phone_set import PhoneSet
from werflow_runtime.search.graph import NO_PDF, Arcs, Graph, Indices
from werflow_runtime.search.rescoring import COST_STEP
from werflow_runtime.search.tables import NO_HUB

Fields = dict[str, Any]
HUB_WIDTH = 0.9  # the share of words' first phones that leave a state, if it is between words


def _narrow(numbers: Indices) -> Indices:
    """In the fewest bytes that hold them."""
    return numbers.astype(np.min_scalar_type(numbers.max(initial=0)))


def _graph(hclg: Path, transitions: Transitions) -> Graph:
    start, states, arcs = read_const_fst(hclg)
    pdfs = np.append(NO_PDF, transitions.pdf[1:]).astype(np.int32)
    phones = _narrow(transitions.phone * transitions.starts_phone)
    labels = pdfs[arcs["input"]], phones[arcs["input"]], _narrow(arcs["output"])
    sources = np.arange(len(states)).repeat(states["count"])
    return Graph.of(start, states["final"], sources, Arcs(arcs["target"], arcs["cost"], *labels))


def _grammar(kaldi: Kaldi, fst: Path) -> Fields:
    const = kaldi.scratch / "G.const"
    kaldi.run(["fstconvert", "--fst_type=const", kaldi.plain(fst)], stdout=const)
    start, states, arcs = read_const_fst(const)
    return {
        "start": [start],
        "finals": states["final"],
        "bounds": _narrow(np.append(0, states["count"].cumsum())),
        "words": _narrow(arcs["input"]),
        "costs": arcs["cost"],
        "targets": arcs["target"],
    }


def _ngram_lm(carpa: Path) -> Fields:
    marks, orders = read_const_arpa(carpa)

    def costs(logarithms: list[NDArray[np.float32]]) -> NDArray[np.int16]:
        steps = np.rint(np.concatenate([[0], *logarithms]) / -COST_STEP)
        return steps.clip(-(2**15), 2**15 - 1).astype(np.int16)

    counts = [np.array([1, len(orders[0].words)]), *(order.continuations for order in orders[:-1])]
    return {
        "words": _narrow(np.concatenate([[0], *(order.words for order in orders)])),
        "costs": costs([order.log_probabilities for order in orders]),
        "backoffs": costs([order.backoffs for order in orders[:-1]]),
        "children": _narrow(np.concatenate(counts).cumsum()),
        "sentence_marks": marks,
    }


def _hubs(graph: Graph, phones: int, silence: int) -> Indices:
    """For each phone, the state at the LM's unigrams after a word that ends in it.

    Backing off is by epsilon arcs. Of the states at which those stop after the phone, this is the
    one that the most words' first phones leave. A phone that ends no word has none.
    """
    arcs, bounds, sources = graph.arcs, graph.bounds, graph.sources
    stops = np.arange(len(graph.finals))
    backing_off = np.flatnonzero(bounds[1::2] > bounds[:-1:2])
    stops[backing_off] = arcs.targets[bounds[2 * backing_off]]
    while not np.array_equal(further := stops[stops], stops):
        stops = further
    starting = np.flatnonzero(arcs.phones)
    started, reached = arcs.phones[starting], stops[arcs.targets[starting]]

    def widest(counted: Indices) -> tuple[Indices, Indices]:
        """For each phone, the stop that most of the counted arcs leave, and how many do."""
        fan_out = np.bincount(sources[counted], minlength=len(stops))[reached]
        order, (states, widths) = np.argsort(fan_out), np.zeros((2, phones + 1), int)
        # Of several values for one phone, the last stays.
        states[started[order]], widths[started[order]] = reached[order], fan_out[order]
        return states, widths

    first_phones = started[sources[starting] == widest(starting)[0][silence]]
    hubs, widths = widest(starting[np.isin(started, first_phones)])
    return np.where(widths >= HUB_WIDTH * widths[silence], hubs, NO_HUB)


def write_search_tables(
    kaldi: Kaldi, files: Mapping[str, Path], tree: Path, phone_set: PhoneSet | None, target: Path
) -> None:
    """From an export's other files. With a `phone_set`, the graph can take new words."""
    transitions = read_transitions(files["final.mdl"])
    graph = _graph(files["HCLG.fst"], transitions)
    parts: dict[str, Fields] = {
        "graph": {"start": graph.start, "finals": graph.finals, "bounds": graph.bounds},
        "arcs": graph.arcs._asdict(),
    }
    if "G.carpa" in files:
        parts |= {"grammar": _grammar(kaldi, files["G.fst"]), "lm": _ngram_lm(files["G.carpa"])}
    if phone_set:
        phones = int(transitions.phone.max())
        parts["slots"] = {
            "phone_set": phone_set.model_dump_json().encode(),
            "pdfs": _narrow(biphone_pdfs(kaldi, tree, phones)),
            "hubs": _hubs(graph, phones, phone_set.silence),
        }
    rows = (map(int, row.split()) for row in files["word_bounds.int"].read_text().splitlines())
    lexicon = [number for word, _, *way in rows for number in (word, len(way), *way)]
    symbols = "\n".join(word for _, word in sorted(read_symbols(files["words.txt"]).items()))
    np.savez(
        target,
        lexicon=_narrow(np.array(lexicon)),
        symbols=np.frombuffer(symbols.encode(), np.uint8),
        **{f"{part}.{name}": array for part in parts for name, array in parts[part].items()},
    )
