"""The beam search, from acoustic scores to lattices."""

from collections.abc import Iterable
from pathlib import Path

from werflow.config.recognition import Decode
from werflow.kaldi.ark import Matrix, read_ark, streamed
from werflow.kaldi.gaussians import scored
from werflow.kaldi.programs import Command, Kaldi

Source = Path | Iterable[tuple[str, Matrix]]
"""A Kaldi archive, or matrices that are drawn as the search needs them."""


def search_command(kaldi: Kaldi, search: Decode, model: Path, graph: Path, out: str) -> Command:
    """The command that decodes log-likelihoods on stdin to lattices at the specifier `out`."""
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in search]
    # Besides sharing one graph, the threaded programs take a new decoder for each utterance. The
    # others keep its hash table, whose size lets one utterance change the pruning of the next.
    flags += ["--allow-partial=true", f"--num-threads={kaldi.threads}"]
    model, graph = kaldi.plain(model), kaldi.plain(graph)
    return ["latgen-faster-mapped-parallel", *flags, model, graph, "ark:-", out]


def decode_scores(
    kaldi: Kaldi, search: Decode, model: Path, graph: Path, scores: Source, lattices: Path
) -> None:
    """Decode a network's log-likelihoods to lattices. Of `model`, only transitions are read."""
    archive = scores if isinstance(scores, Path) else streamed(scores)
    kaldi.run(search_command(kaldi, search, model, graph, f"ark:{lattices}"), stdin=archive)


def decode_features(
    kaldi: Kaldi, search: Decode, model: Path, graph: Path, features: Source, lattices: Path
) -> None:
    """Decode features to lattices with the GMM `model`."""
    frames = read_ark(features) if isinstance(features, Path) else features
    decode_scores(kaldi, search, model, graph, scored(model, frames), lattices)
