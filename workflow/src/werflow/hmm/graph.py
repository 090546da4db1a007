"""HCLG, the decoding graph, from LG and an HMM."""

from pathlib import Path

import numpy as np

from werflow.kaldi.fst import read_labels
from werflow.kaldi.programs import Kaldi
from werflow.lang import lexicon_fst
from werflow.lang.phones import Phones

SELF_LOOP_SCALE = 0.1
TIE_BREAK = 0.02  # the most by which a transition's log probability is moved


def _context_options(kaldi: Kaldi, tree: Path) -> list[str]:
    info = dict(map(str.split, kaldi.run(["tree-info", tree]).splitlines()))
    return [
        f"--context-size={info['context-width']}",
        f"--central-position={info['central-position']}",
    ]


def with_untied_transitions(kaldi: Kaldi, model: Path) -> Path:
    """A copy of a transition model in which no two self-loops cost the same.

    The chain and CTC topologies give all transitions one probability. Rounded scores would then
    often tie on a word's boundary, and Kaldi and the runtime would time the word differently.
    """
    text = kaldi.run(["copy-transition-model", "--binary=false", model, "-"])
    head, rest = text.split("<LogProbs>")
    values, tail = rest.split("</LogProbs>")
    log_probs = np.array(values.split()[1:-1], float)
    log_probs[1:] -= np.random.default_rng(0).uniform(0, TIE_BREAK, len(log_probs) - 1)
    moved = " ".join(map(str, log_probs))
    (copy := kaldi.folder() / "final.mdl").write_text(
        f"{head}<LogProbs> [ {moved} ] </LogProbs>{tail}"
    )
    return copy


def compose_graph(
    kaldi: Kaldi,
    grammar: Path,
    phones: Phones,
    tree: Path,
    model: Path,
    target: Path,
    self_loop_scale: float = SELF_LOOP_SCALE,
) -> None:
    """Compose HCLG from LG (`grammar`) and an HMM, as Kaldi's `mkgraph.sh` does."""
    symbols, labels, context, hmm, leftovers = (
        kaldi.scratch / name for name in ("disambig.int", "ilabels", "CLG.fst", "H.fst", "tid.int")
    )
    first = lexicon_fst.backoff_symbol(phones)
    last = max(read_labels(grammar, sample=None).last_transition, first + 1)
    symbols.write_text("".join(f"{symbol}\n" for symbol in range(first, last + 1)))
    options = [*_context_options(kaldi, tree), f"--read-disambig-syms={symbols}"]
    kaldi.run(
        ["fstcomposecontext", *options, labels, grammar],
        ["fstarcsort", "--sort_type=ilabel"],
        stdout=context,
    )
    kaldi.run(["make-h-transducer", f"--disambig-syms-out={leftovers}", labels, tree, model, hmm])
    kaldi.run(
        ["fsttablecompose", hmm, context],
        ["fstdeterminizestar", "--use-log=true"],
        ["fstrmsymbols", leftovers],
        ["fstrmepslocal"],
        ["fstminimizeencoded"],
        ["add-self-loops", f"--self-loop-scale={self_loop_scale}", "--reorder=true", model],
        ["fstconvert", "--fst_type=const"],
        stdout=target,
    )
