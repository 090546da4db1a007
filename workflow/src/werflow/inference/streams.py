"""A set's feature streams, made as the workflow makes them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from werflow.common.errors import Problems, WerflowError, suggest
from werflow.config.data import Features
from werflow.corpus.inputs import InputSet
from werflow.engine.digests import FileCache
from werflow.features.streams import FeatureSource, read_stream
from werflow.inference.exported import Export
from werflow.inference.pieces import Piece, adaptation_groups
from werflow.kaldi.ark import Matrix
from werflow.kaldi.programs import Kaldi
from werflow.pipeline.data.sources import Source, survey_matrices


@dataclass(frozen=True)
class Archives:
    """The user's scp file and pipe for each `kaldi` stream that needs one."""

    scp: Mapping[str, str | Path]
    pipe: Mapping[str, str]

    def check(self, export: Export, problems: Problems) -> None:
        stored = [name for name, each in export.streams.items() if each.type == "kaldi"]
        for name in {*self.scp, *self.pipe}.difference(stored):
            hint = suggest(name, stored) if stored else ""
            problems.error(f"the model has no stream of Kaldi features named {name!r}.{hint}")
        for name, example in export.settings.archives.items():
            for option, given in (("scp", self.scp), ("pipe", self.pipe)):
                if getattr(example, option) and name not in given:
                    problems.error(
                        f"stream {name!r} had the {option} `{getattr(example, option)}` in the "
                        f"experiment. Give its like for this data with --{option} {name}=..."
                    )


@dataclass(frozen=True)
class Stream:
    settings: Features
    matrices: Source | None = None
    cmvn: Source | None = None
    pipe: str | None = None

    def _source(self, piece: Piece, group: str) -> FeatureSource:
        utterance = piece.utterance
        source = self.matrices.items[utterance.id].source if self.matrices else str(utterance.audio)
        return FeatureSource(utterance.id, group, source, piece.span, utterance.place or source)

    def _groups(self, speech: InputSet, pieces: Sequence[Piece]) -> list[str]:
        if self.cmvn:
            return [each.utterance.speaker for each in pieces]
        if self.settings.cmvn == "speaker":
            return adaptation_groups(speech.segments, pieces)
        return list(map(str, range(len(pieces))))

    def sources(self, speech: InputSet, pieces: Sequence[Piece]) -> list[FeatureSource]:
        return list(map(self._source, pieces, self._groups(speech, pieces)))

    def read(self, speech: InputSet, pieces: Sequence[Piece], kaldi: Kaldi) -> Iterator[Matrix]:
        sources = self.sources(speech, pieces)
        cmvn = {key: item.source for key, item in self.cmvn.items.items()} if self.cmvn else {}
        for _, matrix in read_stream(kaldi, sources, self.settings, cmvn=cmvn, pipe=self.pipe):
            yield matrix


def find_stream(
    export: Export,
    name: str,
    speech: InputSet,
    archives: Archives,
    facts: FileCache,
    problems: Problems,
) -> Stream:
    """Reads every stored matrix once, so that a bad one is reported before any decoding."""
    settings, folder = export.streams[name], speech.folder
    if settings.type != "kaldi" or not folder:
        return Stream(settings)
    scp = Path(archives.scp.get(name, folder / "feats.scp")).expanduser()
    if name not in archives.scp and not scp.exists():
        raise WerflowError(
            f"{folder}: this model was trained on Kaldi's features, and cannot make them from "
            "audio. Add a feats.scp made as in training."
        )
    matrices = survey_matrices(scp, (u.id for u in speech.segments), facts, problems)
    plain = all(
        name not in each for each in (archives.scp, archives.pipe, export.settings.archives)
    )
    statistics, cmvn = folder / "cmvn.scp", None
    if plain and settings.cmvn == "speaker" and statistics.exists():
        cmvn = survey_matrices(statistics, (u.speaker for u in speech.segments), facts, problems)
        if matrices.dim and cmvn.dim not in (0, matrices.dim + 1):
            raise WerflowError(
                f"{statistics} is for {cmvn.dim - 1} columns, but the features have "
                f"{matrices.dim}. Make it again, or delete it to have the means computed."
            )
    return Stream(settings, matrices, cmvn, archives.pipe.get(name))
