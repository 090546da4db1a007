"""A pass of re-estimation in two halves, so that many jobs can share the first."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from werflow.kaldi.programs import Kaldi


class AlignedArchives(NamedTuple):
    """A chunk of aligned speech."""

    alignments: Path
    features: Path
    unadapted: Path | None = None
    """If given, the statistics are of these frames, shared among Gaussians as `features` are."""


def _accumulate(kaldi: Kaldi, model: Path, chunk: AlignedArchives) -> Path:
    alignments, features = f"ark:{chunk.alignments}", f"ark:{chunk.features}"
    target = kaldi.folder() / "gmm.acc"
    if chunk.unadapted:
        files = [features, f"ark,o:{chunk.unadapted}", "ark:-", target]
        kaldi.run(["ali-to-post", alignments, "ark:-"], ["gmm-acc-stats-twofeats", model, *files])
    else:
        kaldi.run(["gmm-acc-stats-ali", model, features, alignments, target])
    return target


def accumulate(kaldi: Kaldi, model: Path, chunks: Sequence[AlignedArchives], target: Path) -> None:
    """Write the sum of the chunks' GMM statistics under `model`."""
    statistics = kaldi.map(lambda chunk: _accumulate(kaldi, model, chunk), chunks)
    kaldi.run(["gmm-sum-accs", target, *statistics])


def update(kaldi: Kaldi, model: Path, statistics: Sequence[Path], target: Path) -> None:
    """Re-estimate a GMM. Every Gaussian stays: a SAT model and its alignment model share them."""
    kaldi.run(["gmm-sum-accs", total := kaldi.scratch / "total.acc", *statistics])
    kaldi.run(["gmm-est", "--remove-low-count-gaussians=false", model, total, target])
