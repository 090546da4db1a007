"""What LF-MMI needs of a GMM: lattices, and from them a tree, a denominator and numerators.

The chain topology gives a phone one frame, and then any number of frames with a second pdf.
"""

import math
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import starmap
from pathlib import Path
from typing import NamedTuple

from werflow.common import tensors
from werflow.hmm.alignment import ACOUSTIC_SCALE, WIDEST_BEAM, Part, align, compiled_parts, in_order
from werflow.hmm.stages import GmmFiles
from werflow.hmm.targets import Targets
from werflow.kaldi.ark import concatenate, read_ark, write_ark
from werflow.kaldi.chain import parse_denominator, parse_numerators
from werflow.kaldi.phone_lattices import stretched
from werflow.kaldi.programs import Command, Kaldi
from werflow.kaldi.transitions import read_transitions
from werflow.kaldi.vectors import Vector, format_vector, read_vectors
from werflow.lang.phones import Phones
from werflow.lang.words import Transcripts

BEAM, NETWORK_BEAM, LATTICE_BEAM = 20, 200, 5
TOLERANCE = 5  # feature frames by which a phone may start or end away from the GMM's lattice
LEFT_BIPHONES = ("--context-width=2", "--central-position=1")
TRANSITION_COST = math.log(2)  # of staying in a phone, and of leaving it
UNSEEN_COST = 9  # of a phone that the LM has not seen in its context: about the leaky HMM's cost


class LatticeChunk(NamedTuple):
    """A chunk's GMM features, and the lattices of their alignments."""

    features: Path
    lattices: Path


class DenominatorFiles(NamedTuple):
    graph: Path
    phone_lm: Path


class Lattices(NamedTuple):
    """A chunk's lattices, as its numerators and the denominator are made from them."""

    archive: Path
    model: Path
    """The model whose transition ids they have."""
    frames: Mapping[str, int] | None = None
    """Each utterance's feature frames, if the lattices are of another speed or frame rate."""
    teacher_share: float = 0
    """How much of a path's weight is the lattice's own graph cost. The rest is the phone LM's."""


def align_lattices(
    kaldi: Kaldi,
    phones: Phones,
    transcripts: Transcripts,
    gmm: GmmFiles,
    features: Path,
    target: Path,
    by_network: bool = False,
) -> None:
    """Write lattices of the likely ways through each transcript, by pronunciation and pause.

    `by_network`, `features` are a network's scores. What the beam loses is left out.
    """
    program = "latgen-faster-mapped" if by_network else "gmm-latgen-faster"
    beams = [f"--beam={NETWORK_BEAM if by_network else BEAM}", f"--lattice-beam={LATTICE_BEAM}"]
    options = [f"--acoustic-scale={ACOUSTIC_SCALE}", "--allow-partial=false", *beams]
    options += ["--word-determinize=false"]

    def search(part: Part) -> Path:
        files = [gmm.model, part.ark("graphs"), in_order(part.features), part.ark("lattices")]
        kaldi.run([program, *options, *files], may_find_none=True)
        return part.folder / "lattices"

    parts = compiled_parts(kaldi, phones, transcripts, gmm.tree, gmm.model, features)
    concatenate(kaldi.map(search, parts), target)


def align_the_rest(
    kaldi: Kaldi,
    phones: Phones,
    transcripts: Transcripts,
    gmm: GmmFiles,
    features: Path,
    lattices: Path,
) -> tuple[list[str], Path]:
    """The utterances that `lattices` lack, and the alignments that the widest beam gives them."""
    aligned = dict(_best_paths(kaldi, lattices))
    write_ark(
        rest := kaldi.folder() / "ark", (e for e in read_ark(features) if e[0] not in aligned)
    )
    parts = compiled_parts(kaldi, phones, transcripts, gmm.tree, gmm.model, rest)
    kaldi.map(lambda part: align(kaldi, part, gmm.model, retry_beam=WIDEST_BEAM), parts)
    alignments = concatenate([part.folder / "alignments" for part in parts], rest.with_name("ali"))
    return [key for part in parts for key in part.keys], alignments


def linear_lattices(kaldi: Kaldi, alignments: Mapping[str, Vector], target: Path) -> None:
    """Alignments as lattices of one path, with no words."""
    ids, words = kaldi.scratch / "alignments", kaldi.scratch / "words"
    ids.write_bytes(b"".join(starmap(format_vector, alignments.items())))
    _rows(words, ([key, ""] for key in alignments))
    program = ["linear-to-nbest", f"ark:{ids}", f"ark:{words}", "", "", f"ark:{target}"]
    kaldi.run(program, may_find_none=True)


def add_linear_lattices(
    kaldi: Kaldi, lattices: Path, alignments: Mapping[str, Vector], target: Path
) -> None:
    """Write `lattices`, and one of a single path for each alignment, in order of key."""
    folder = kaldi.folder()
    linear_lattices(kaldi, alignments, folder / "linear")
    joined, scp = concatenate([lattices, folder / "linear"], folder / "joined"), folder / "scp"
    kaldi.run(["lattice-copy", f"ark:{joined}", f"ark,scp:{folder}/ark,{scp}"], may_find_none=True)
    scp.write_bytes(b"".join(sorted(scp.read_bytes().splitlines(keepends=True))))
    kaldi.run(["lattice-copy", f"scp:{scp}", f"ark:{target}"], may_find_none=True)


def _best_alignments(lattices: Path) -> Command:
    scale = f"--acoustic-scale={ACOUSTIC_SCALE}"
    return ["lattice-best-path", scale, f"ark:{lattices}", "ark:/dev/null", "ark:-"]


def _best_paths(kaldi: Kaldi, lattices: Path) -> Iterator[tuple[str, Vector]]:
    kaldi.run(
        _best_alignments(lattices), stdout=(ali := kaldi.folder() / "ali"), may_find_none=True
    )
    return read_vectors(ali)


def _rows(path: Path, rows: Iterable[Sequence[object]]) -> Path:
    path.write_text("".join(" ".join(map(str, row)) + "\n" for row in rows))
    return path


def _topology(phones: Phones) -> str:
    return (
        f"<Topology> <TopologyEntry> <ForPhones> {' '.join(map(str, range(1, len(phones) + 1)))} "
        "</ForPhones> <State> 0 <ForwardPdfClass> 0 <SelfLoopPdfClass> 1 <Transition> 0 0.5 "
        "<Transition> 1 0.5 </State> <State> 1 </State> </TopologyEntry> </Topology>\n"
    )


def transition_model(kaldi: Kaldi, tree: Path, topology: Path, target: Path) -> None:
    kaldi.run(
        ["gmm-init-model-flat", "--dim=1", tree, topology, flat := kaldi.scratch / "flat.mdl"]
    )
    kaldi.run(["copy-transition-model", flat, target])


def _tree_statistics(
    kaldi: Kaldi, phones: Phones, gmm: Path, mono: GmmFiles, chunk: LatticeChunk, subsampling: int
) -> Path:
    folder, factor = kaldi.folder(), f"--frame-subsampling-factor={subsampling}"
    alignments, statistics = f"ark:{folder}/alignments", folder / "tree.acc"
    convert = ["convert-ali", factor, gmm, mono.model, mono.tree, "ark:-", alignments]
    kaldi.run(_best_alignments(chunk.lattices), convert, may_find_none=True)
    options = [*LEFT_BIPHONES, f"--ci-phones={phones.silence_list}"]
    kaldi.run(
        ["subsample-feats", f"--n={subsampling}", f"ark:{chunk.features}", "ark:-"],
        ["acc-tree-stats", *options, mono.model, "ark:-", alignments, statistics],
        may_find_none=True,
    )
    return statistics


def build_tree(
    kaldi: Kaldi,
    phones: Phones,
    gmm: Path,
    chunks: Sequence[LatticeChunk],
    out: GmmFiles,
    *,
    leaves: int,
    subsampling: int,
    stops_early: bool = True,
) -> int:
    """A left-biphone tree for the chain topology, and its transition model. Returns its pdfs.

    If it `stops_early`, splits that gain little are not made, and like leaves are merged.
    """
    scratch = kaldi.scratch
    (topology := scratch / "topo").write_text(_topology(phones))
    families = _rows(scratch / "sets.int", phones.families())
    mono = GmmFiles(scratch / "mono.mdl", scratch / "mono.tree")
    kaldi.run(["gmm-init-mono", f"--shared-phones={families}", topology, 1, *mono])
    parts = kaldi.map(lambda c: _tree_statistics(kaldi, phones, gmm, mono, c, subsampling), chunks)
    kaldi.run(["sum-tree-stats", statistics := scratch / "tree.acc", *parts])
    clusters = kaldi.run(["cluster-phones", *LEFT_BIPHONES, statistics, families, "-"])
    listed = _rows(
        scratch / "questions.int", [*map(str.split, clusters.splitlines()), *phones.questions()]
    )
    kaldi.run(["compile-questions", *LEFT_BIPHONES, topology, listed, asked := scratch / "q.qst"])
    roots = _rows(scratch / "roots.int", (["not-shared split", *f] for f in phones.families()))
    # Each family has two roots: one for a phone's first frame, and one for its others.
    options = [f"--max-leaves={max(leaves, 3 * len(phones.families()))}"]
    options += ["--cluster-thresh=-1"] if stops_early else ["--thresh=1", "--cluster-thresh=0"]
    kaldi.run(
        ["build-tree", *LEFT_BIPHONES, *options, statistics, roots, asked, topology, out.tree]
    )
    transition_model(kaldi, out.tree, topology, out.model)
    return read_transitions(out.model).size("pdf")


def _backoff_label(model: Path) -> int:
    return read_transitions(model).size("phone")


def _with_backoff(printed: str, backoff: int) -> str:
    """The text of the unsmoothed phone LM with a back-off added, so every utterance has a path.

    Every state backs off to one that takes any phone, and goes where that phone most often leads.
    """
    rows = [line.split() for line in printed.splitlines()]
    states = {int(row[0]) for row in rows}
    hub, led_to = max(states) + 1, defaultdict[int, Counter[int]](Counter)
    for row in (row for row in rows if len(row) > 2):
        led_to[int(row[2])][int(row[1])] += 1
    added = [f"{state} {hub} {backoff} {backoff} {UNSEEN_COST}" for state in sorted(states)]
    for phone in range(1, backoff):
        target = max(led_to[phone], key=led_to[phone].__getitem__, default=hub)
        added.append(f"{hub} {target} {phone} {phone}")
    return printed + "\n".join([*added, f"{hub}\n"])


def _pdfs_of(phone: int, model: Path) -> list[int]:
    """The pdf of a context-independent phone's first frame, and that of its other frames."""
    transitions = read_transitions(model)
    pdfs, loops = (
        of[transitions.phone == phone] for of in (transitions.pdf, transitions.self_loop)
    )
    return [int(pdfs[~loops][0]), int(pdfs[loops][0])]


def _best_phones(kaldi: Kaldi, lattices: Lattices) -> str:
    spell = ["ali-to-phones", lattices.model, "ark:-", "ark,t:-"]
    return kaldi.run(_best_alignments(lattices.archive), spell, may_find_none=True)


def build_denominator(
    kaldi: Kaldi,
    lattices: Sequence[Lattices],
    chain: GmmFiles,
    out: DenominatorFiles,
    *,
    histories: int,
    silence: int | None = None,
) -> None:
    """The graph of a phone 4-gram of the lattices: all bigram histories, and so many longer.

    The pdfs of the phone `silence` are recorded with it, for training to add pauses by.
    """
    sequences, lm, graph = (kaldi.scratch / name for name in ("phones.txt", "lm.fst", "den.fst"))
    sequences.write_text("".join(_best_phones(kaldi, chunk) for chunk in lattices))
    options = ["--no-prune-ngram-order=2", f"--num-extra-lm-states={histories}"]
    kaldi.run(["chain-est-phone-lm", *options, f"ark:{sequences}", lm])
    kaldi.run(["chain-make-den-fst", chain.tree, chain.model, lm, graph, os.devnull])
    about = {"silence": _pdfs_of(silence, chain.model)} if silence else {}
    tensors.save(out.graph, parse_denominator(kaldi.run(["fstprint", graph]))._asdict(), about)
    text = kaldi.scratch / "lm.txt"
    text.write_text(_with_backoff(kaldi.run(["fstprint", lm]), _backoff_label(chain.model)))
    kaldi.run(["fstcompile", text], ["fstarcsort", "--sort_type=ilabel"], stdout=out.phone_lm)


def _least_costs(kaldi: Kaldi, lattices: str) -> dict[str, float]:
    graph_costs = ["nbest-to-linear", "ark:-", "", "", "ark,t:-"]
    rows = kaldi.run(["lattice-1best", lattices, "ark:-"], graph_costs, may_find_none=True)
    return {key: float(cost) for key, cost in map(str.split, rows.splitlines())}


def write_supervision(
    kaldi: Kaldi,
    lattices: Lattices,
    chain: GmmFiles,
    phone_lm: Path,
    target: Path,
    subsampling: int,
) -> dict[str, float]:
    """Write Kaldi's archive of numerators, with paths weighted as the denominator weights them.

    Returns the phone LM's cost of each utterance's likeliest phones, which Kaldi leaves out.
    """
    by_teacher, weighted = (f"ark:{kaldi.scratch}/{name}.lat" for name in ("teacher", "weighted"))
    run, model = partial(kaldi.run, may_find_none=True), lattices.model
    backoff, share = f"--phi-label={_backoff_label(chain.model)}", lattices.teacher_share
    scales = [f"--lm-scale={share / (1 - share)}", "--acoustic-scale=0"]
    run(
        ["lattice-to-phone-lattice", model, f"ark:{lattices.archive}", "ark:-"],
        ["lattice-scale", *scales, "ark:-", by_teacher],
    )
    run(
        ["lattice-compose", backoff, by_teacher, phone_lm, "ark:-"],
        ["lattice-align-phones", "--replace-output-symbols=true", model, "ark:-", weighted],
    )
    if lattices.frames:
        printed = run(["lattice-copy", weighted, "ark,t:-"])
        run(["lattice-copy", "ark:-", weighted], stdin=stretched(printed, lattices.frames))
    options = [f"--{side}-tolerance={TOLERANCE}" for side in ("left", "right")]
    options += [f"--lm-scale={1 - share}", f"--frame-subsampling-factor={subsampling}"]
    files = [chain.tree, chain.model, weighted, f"ark:{target}"]
    run(["chain-get-supervision", "--lattice-input=true", *options, *files])
    teacher_costs = _least_costs(kaldi, by_teacher)
    return {key: cost - teacher_costs[key] for key, cost in _least_costs(kaldi, weighted).items()}


def build_numerators(
    kaldi: Kaldi, lattices: Lattices, chain: GmmFiles, phone_lm: Path, *, subsampling: int
) -> Targets:
    """A chunk's targets. An utterance with more phones than output frames gets none."""
    archive = kaldi.scratch / "supervision.ark"
    costs = write_supervision(kaldi, lattices, chain, phone_lm, archive, subsampling)
    numerators = dict(parse_numerators(archive.read_bytes()))
    # These change no gradient. With them, the loss of a perfect model is near 0.
    for key, arcs in numerators.items():
        arcs["cost"] += TRANSITION_COST + costs[key] / (arcs["frame"][-1] + 1)
    return Targets("lfmmi", read_transitions(chain.model).size("pdf"), subsampling, numerators)
