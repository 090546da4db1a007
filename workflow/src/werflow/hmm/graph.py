"""HCLG, the decoding graph, from LG and an HMM."""

from pathlib import Path

from werflow.kaldi.fst import read_labels
from werflow.kaldi.programs import Kaldi
from werflow.lang import lexicon_fst
from werflow.lang.phones import Phones

SELF_LOOP_SCALE = 0.1


def _context_options(kaldi: Kaldi, tree: Path) -> list[str]:
    info = dict(map(str.split, kaldi.run(["tree-info", tree]).splitlines()))
    return [
        f"--context-size={info['context-width']}",
        f"--central-position={info['central-position']}",
    ]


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
