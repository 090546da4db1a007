"""The beam search, from acoustic scores to lattices."""

from collections.abc import Iterable
from pathlib import Path

from werflow.config.recognition import Decode
from werflow.kaldi.ark import Matrix, streamed
from werflow.kaldi.programs import Kaldi

Source = Path | Iterable[tuple[str, Matrix]]
"""A Kaldi archive, or matrices that are drawn as the search needs them."""


def _search(
    kaldi: Kaldi, program: str, search: Decode, model: Path, graph: Path, source: Source, out: Path
) -> None:
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in search]
    files = [kaldi.plain(model), kaldi.plain(graph), "ark:-", f"ark:{out}"]
    # Besides sharing one graph, the threaded programs take a new decoder for each utterance. The
    # others keep its hash table, whose size lets one utterance change the pruning of the next.
    flags += ["--allow-partial=true", f"--num-threads={kaldi.threads}"]
    archive = source if isinstance(source, Path) else streamed(source)
    kaldi.run([f"{program}-parallel", *flags, *files], stdin=archive)


def decode_scores(
    kaldi: Kaldi, search: Decode, model: Path, graph: Path, scores: Source, lattices: Path
) -> None:
    """From a network's log-likelihoods. Of `model`, only the transitions are read."""
    _search(kaldi, "latgen-faster-mapped", search, model, graph, scores, lattices)


def decode_features(
    kaldi: Kaldi, search: Decode, model: Path, graph: Path, features: Source, lattices: Path
) -> None:
    """With the GMM `model`."""
    _search(kaldi, "gmm-latgen-faster", search, model, graph, features, lattices)
