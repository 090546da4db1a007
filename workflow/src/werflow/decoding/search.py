"""The beam search, from acoustic scores to lattices."""

from pathlib import Path

from werflow.config.recognition import Decode
from werflow.kaldi.programs import Kaldi


def _search(
    kaldi: Kaldi, program: str, search: Decode, model: Path, graph: Path, source: Path, target: Path
) -> None:
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in search]
    files = [kaldi.plain(model), kaldi.plain(graph), f"ark:{source}", f"ark:{target}"]
    # Besides sharing one graph, the threaded programs take a new decoder for each utterance. The
    # others keep its hash table, whose size lets one utterance change the pruning of the next.
    flags += ["--allow-partial=true", f"--num-threads={kaldi.threads}"]
    kaldi.run([f"{program}-parallel", *flags, *files])


def decode_scores(
    kaldi: Kaldi, search: Decode, model: Path, graph: Path, scores: Path, lattices: Path
) -> None:
    """From a network's log-likelihoods. Of `model`, only the transitions are read."""
    _search(kaldi, "latgen-faster-mapped", search, model, graph, scores, lattices)


def decode_features(
    kaldi: Kaldi, search: Decode, model: Path, graph: Path, features: Path, lattices: Path
) -> None:
    """With the GMM `model`."""
    _search(kaldi, "gmm-latgen-faster", search, model, graph, features, lattices)
