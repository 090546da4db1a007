"""fMLLR features for new speakers, from two passes of the export's GMM."""

from collections.abc import Iterable, Iterator, Sequence

from werflow.corpus.chunks import speaker_groups
from werflow.hmm.fmllr import adapt_unsupervised
from werflow.hmm.projection import project
from werflow.inference.export import OWN_GMM
from werflow.inference.exported import Export
from werflow.inference.inputs import Speech
from werflow.inference.pieces import Piece
from werflow.kaldi.ark import Matrix, read_ark, write_ark
from werflow.kaldi.programs import Kaldi


def adapted(
    kaldi: Kaldi,
    export: Export,
    speech: Speech,
    pieces: Sequence[Piece],
    matrices: Iterable[Matrix],
    compress: bool,
) -> Iterator[Matrix]:
    """With `compress`, each stage's features are rounded as the workflow stored them."""
    settings, folder = export.settings.fmllr, kaldi.scratch
    assert settings
    groups = speaker_groups(speech.utterances)
    keys = {f"{number:09d}": groups[piece.utterance.id] for number, piece in enumerate(pieces)}
    write_ark(plain := folder / "plain.ark", zip(keys, matrices, strict=True), compress)
    projected, made = folder / "lda.ark", folder / "fmllr.ark"
    project(kaldi, plain, export["transform"], settings.context, projected, compress)
    model, graph = OWN_GMM if export.settings.own_gmm else ("transitions", "graph")
    gmm = export[model], export["unadapted"], export[graph]
    adapt_unsupervised(kaldi, settings.phones, *gmm, projected, keys, made)
    return (matrix for _, matrix in read_ark(made))
