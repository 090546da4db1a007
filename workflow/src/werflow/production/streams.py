"""A set's feature streams, made as the workflow makes them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from werflow.corpus.chunks import speaker_groups
from werflow.corpus.sources import Source, survey_matrices
from werflow.data import features
from werflow.data.stream import normalised, spool
from werflow.engine.digests import Facts
from werflow.errors import Problems, WerflowError, suggest
from werflow.kaldi.ark import Entry, Matrix, read_matrix
from werflow.kaldi.programs import Kaldi
from werflow.production.exported import Export
from werflow.production.inputs import Speech
from werflow.production.pieces import Piece


@dataclass(frozen=True)
class Archives:
    """The user's scp file and pipe for each `kaldi` stream that needs one."""

    scp: Mapping[str, str | Path]
    pipe: Mapping[str, str]

    def check(self, export: Export, problems: Problems) -> None:
        stored = [name for name, each in export.streams.items() if each["type"] == "kaldi"]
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
    settings: features.Settings
    matrices: Source | None = None
    cmvn: Source | None = None
    pipe: str | None = None

    def _raw(self, pieces: Sequence[Piece]) -> Iterable[Matrix]:
        if self.matrices:
            items = self.matrices.items
            return (read_matrix(Entry.parse(items[p.utterance.id].source)) for p in pieces)
        spans = (
            (str(p.utterance.audio), p.span, p.utterance.place or str(p.utterance.audio))
            for p in pieces
        )
        return features.from_audio(spans, self.settings)

    def _groups(self, speech: Speech) -> dict[str, str]:
        if self.cmvn:
            return {u.id: u.speaker for u in speech.utterances}
        if self.settings["cmvn"] == "speaker":
            return speaker_groups(speech.utterances)
        return {u.id: u.id for u in speech.utterances}

    def read(
        self, speech: Speech, pieces: Sequence[Piece], kaldi: Kaldi, raw: Path
    ) -> Iterator[Matrix]:
        ids, groups = [piece.utterance.id for piece in pieces], self._groups(speech)
        raw = spool(raw, ids, self._raw(pieces), self.pipe, kaldi)
        cmvn = {key: item.source for key, item in self.cmvn.items.items()} if self.cmvn else {}
        for _, matrix in normalised(raw, ids, groups, cmvn, self.settings):
            yield matrix


def find_stream(
    export: Export, name: str, speech: Speech, archives: Archives, facts: Facts, problems: Problems
) -> Stream:
    """Reads every stored matrix once, so that a bad one is reported before any decoding."""
    settings, folder = export.streams[name], speech.folder
    if settings["type"] != "kaldi" or not folder:
        return Stream(settings)
    scp = Path(archives.scp.get(name, folder / "feats.scp")).expanduser()
    if name not in archives.scp and not scp.exists():
        raise WerflowError(
            f"{folder}: this model was trained on Kaldi's features, and cannot make them from "
            "audio. Add a feats.scp made as in training."
        )
    matrices = survey_matrices(scp, (u.id for u in speech.utterances), facts, problems)
    plain = all(
        name not in each for each in (archives.scp, archives.pipe, export.settings.archives)
    )
    statistics, cmvn = folder / "cmvn.scp", None
    if plain and settings["cmvn"] == "speaker" and statistics.exists():
        cmvn = survey_matrices(statistics, (u.speaker for u in speech.utterances), facts, problems)
        if matrices.dim and cmvn.dim not in (0, matrices.dim + 1):
            raise WerflowError(
                f"{statistics} is for {cmvn.dim - 1} columns, but the features have "
                f"{matrices.dim}. Make it again, or delete it to have the means computed."
            )
    return Stream(settings, matrices, cmvn, archives.pipe.get(name))
