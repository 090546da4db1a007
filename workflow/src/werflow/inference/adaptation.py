"""fMLLR features for new speakers, from two passes of the export's GMM."""

from collections.abc import Iterable, Iterator, Sequence

from werflow.corpus.inputs import InputSet
from werflow.hmm.fmllr import adapt_unsupervised
from werflow.hmm.projection import project
from werflow.inference.exported import Export
from werflow.inference.pieces import Piece, adaptation_groups
from werflow.kaldi.ark import Matrix, read_ark, write_ark
from werflow.kaldi.programs import Kaldi
from werflow.kaldi.resident import Search


def adapted(
    kaldi: Kaldi,
    export: Export,
    passes: Sequence[Search],
    speech: InputSet,
    pieces: Sequence[Piece],
    matrices: Iterable[Matrix],
    compress: bool,
) -> Iterator[Matrix]:
    """With `compress`, each stage's features are rounded as the workflow stored them."""
    settings, folder = export.settings.fmllr, kaldi.scratch
    assert settings
    groups = adaptation_groups(speech.segments, pieces)
    keys = {f"{number:09d}": group for number, group in enumerate(groups)}
    write_ark(plain := folder / "plain.ark", zip(keys, matrices, strict=True), compress)
    projected, made = folder / "lda.ark", folder / "fmllr.ark"
    project(kaldi, plain, export["transform"], settings.context, projected, compress)
    gmm = export.fmllr_gmm[0], export["unadapted"], passes
    adapt_unsupervised(kaldi, settings.phones, *gmm, projected, keys, made)
    return (matrix for _, matrix in read_ark(made))
