"""fMLLR features for new speakers, from two passes of the export's GMM."""

from collections.abc import Iterable, Iterator, Sequence

from werflow.corpus.chunks import speaker_groups
from werflow.hmm.fmllr import Speakers
from werflow.hmm.phones import Phones
from werflow.hmm.projection import project
from werflow.kaldi.ark import Matrix, read_ark, write_ark
from werflow.kaldi.programs import Kaldi
from werflow.production.exported import Export
from werflow.production.inputs import Speech
from werflow.production.pieces import Piece


def adapted(
    kaldi: Kaldi,
    export: Export,
    speech: Speech,
    pieces: Sequence[Piece],
    matrices: Iterable[Matrix],
) -> Iterator[Matrix]:
    settings, folder = export.settings.fmllr, kaldi.scratch
    assert settings
    groups = speaker_groups(speech.utterances)
    keys = {f"{number:09d}": groups[piece.utterance.id] for number, piece in enumerate(pieces)}
    write_ark(plain := folder / "plain.ark", zip(keys, matrices, strict=True))
    features = project(kaldi, f"ark:{plain}", export["transform"], settings.context, folder / "lda")
    silence = Phones(**settings.phones.model_dump()).silence_list
    speakers = Speakers(kaldi, folder, features, keys, silence)
    speakers.guess(*(kaldi.plain(export[name]) for name in ("unadapted", "transitions", "graph")))
    return (matrix for _, matrix in read_ark(speakers.archive))
