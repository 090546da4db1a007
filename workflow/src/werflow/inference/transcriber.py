"""From the user's inputs to transcripts, a bounded batch at a time."""

import sys
import tempfile
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from werflow.data.store import Index, Table
from werflow.decoding.paths import chosen_paths
from werflow.decoding.rescoring import rescore
from werflow.decoding.scores import rounded
from werflow.decoding.search import decode_scores
from werflow.decoding.timing import Word, WordAligner, joined_words, timed_words
from werflow.engine.digests import Facts
from werflow.errors import Problems, WerflowError
from werflow.inference import network
from werflow.inference.adaptation import adapted
from werflow.inference.encoding import Encoding
from werflow.inference.exported import Export, open_export
from werflow.inference.inputs import Speech, read_inputs
from werflow.inference.pieces import Piece, audio_pieces
from werflow.inference.streams import Archives, Stream, find_stream
from werflow.inference.transcript import Transcript
from werflow.kaldi import install
from werflow.kaldi.ark import Matrix, as_compressed, write_ark
from werflow.kaldi.programs import Kaldi
from werflow.kaldi.vectors import read_symbols
from werflow.training import inference
from werflow.training.acoustic import Acoustic

# The graph is read again for each batch, and its scores wait in a temporary file.
BATCH_FRAMES = 60_000
BATCH_CELLS = 2**26
DEVICES = ("auto", "cpu", "cuda")

Scores = Iterator[tuple[str, Matrix]]
"""Keyed by the piece's number: Kaldi never sees the user's ids, which pieces share."""


@dataclass(frozen=True)
class _Set:
    speech: Speech
    pieces: list[Piece]
    streams: dict[str, Stream]


def _survey(
    export: Export, given: Sequence[str | Path], speakers: str, archives: Archives, scratch: Path
) -> list[_Set]:
    problems, facts, sets = Problems(), Facts(scratch / "facts.json"), []
    types = [settings.type for settings in export.streams.values()]
    archives.check(export, problems)
    problems.raise_errors()
    for speech in read_inputs(given, types, speakers, problems):
        if set(types) == {"kaldi"}:
            pieces = [Piece(utterance, None) for utterance in speech.utterances]
        else:
            pieces = audio_pieces(speech.utterances, "kaldi" not in types, problems)
        with problems.collect():
            find = partial(find_stream, export, speech=speech, archives=archives, facts=facts)
            streams = {name: find(name, problems=problems) for name in export.streams}
            sets.append(_Set(speech, pieces, streams))
    problems.raise_errors()
    return sets


def _runs(tables: Iterable[Table]) -> Iterator[list[Table]]:
    run, frames = [], 0
    for table in tables:
        run.append(table)
        frames += len(table)
        if frames >= inference.BATCH_FRAMES:
            yield run
            run, frames = [], 0
    if run:
        yield run


def _batch(scores: Scores) -> Scores:
    frames = 0
    for key, matrix in scores:
        yield key, matrix
        frames += len(matrix)
        if frames >= BATCH_FRAMES or frames * matrix.shape[1] >= BATCH_CELLS:
            return


@dataclass(frozen=True)
class _Recogniser:
    export: Export
    acoustic: Acoustic
    kaldi: Kaldi
    times: bool

    @cached_property
    def _symbols(self) -> dict[int, str]:
        return read_symbols(self.export["words"])

    @cached_property
    def _encoding(self) -> Encoding:
        return Encoding(self.export, self.acoustic.device)

    def _stream(self, given: _Set, name: str) -> Iterator[Matrix]:
        with tempfile.TemporaryDirectory(dir=self.kaldi.scratch) as folder:
            kaldi, speech, pieces = (
                replace(self.kaldi, scratch=Path(folder)),
                given.speech,
                given.pieces,
            )
            if (stream := given.streams[name]).settings.type == "encoder":
                yield from self._encoding.read(name, stream.sources(speech, pieces), kaldi.scratch)
                return
            matrices = stream.read(speech, pieces, kaldi)
            compact = name in self.acoustic.compact
            if name in self.export.adapted:
                matrices = adapted(kaldi, self.export, speech, pieces, matrices, compact)
            yield from map(as_compressed, matrices) if compact else matrices

    def _tables(self, given: _Set) -> Iterator[Table]:
        streams = [self._stream(given, name) for name in given.streams]
        index = Index(sizes={}, compact=self.acoustic.compact)
        for piece, matrices in zip(given.pieces, zip(*streams, strict=True), strict=True):
            named = dict(zip(given.streams, matrices, strict=True))
            yield index.add(piece.utterance.id, named, None)

    def _scores(self, given: _Set) -> Iterator[Matrix]:
        settings = self.export.settings
        for run in _runs(self._tables(given)):
            table, lengths = np.concatenate(run), [len(rows) for rows in run]
            scores = inference.scores(self.acoustic, table, lengths, settings.output)
            yield from map(rounded, scores) if settings.rounded_scores else scores

    def _decode(self, kaldi: Kaldi, scores: Path) -> dict[str, list[Word]]:
        export, settings, made = self.export, self.export.settings, kaldi.scratch / "made.lat"
        model, weights = export["transitions"], (settings.lm_weight, settings.penalty)
        decode_scores(kaldi, settings.decode, model, export["graph"], scores, made)
        if settings.rescore:
            rescore(
                kaldi, made, export["old_lm"], export["new_lm"], made := made.with_stem("rescored")
            )
        try:
            if self.times and (kind := settings.word_bounds):
                aligner = WordAligner(kind, export["word_bounds"], model, settings.frame_shift)
                return timed_words(kaldi, made, weights, settings.mbr, aligner, self._symbols)
            (paths,) = chosen_paths(kaldi, [[made]], [weights], settings.mbr)
            return {
                k: joined_words(Word(self._symbols[n], 0, 0, 0) for n in ids)
                for k, ids in paths.items()
            }
        except KeyError as error:
            raise WerflowError(
                f"{export['words']} lacks word {error} of {export['graph']}. Export again."
            ) from None

    def _heard(self, given: _Set) -> Iterator[tuple[Piece, list[Word]]]:
        scores = ((str(number), matrix) for number, matrix in enumerate(self._scores(given)))
        ignored = set(self.export.settings.ignore)
        while True:
            with tempfile.TemporaryDirectory(dir=self.kaldi.scratch) as folder:
                archive = Path(folder, "scores.ark")
                if not (keys := write_ark(archive, _batch(scores))):
                    return
                words = self._decode(replace(self.kaldi, scratch=Path(folder)), archive)
            for key in keys:
                yield (
                    given.pieces[int(key)],
                    [w for w in words.get(key, []) if w.text not in ignored],
                )

    def transcripts(self, given: _Set) -> Iterator[Transcript]:
        for key, heard in groupby(self._heard(given), lambda pair: pair[0].utterance.id):
            words = tuple(_moved(word, piece.offset) for piece, some in heard for word in some)
            recording = given.speech.recordings.get(key, key)
            text = " ".join(word.text for word in words)
            yield Transcript(key, recording, text, words if self.times else None)


def _moved(word: Word, offset: float) -> Word:
    return replace(word, start=round(word.start + offset, 2), end=round(word.end + offset, 2))


def _check_options(export: Export, times: bool, device: str) -> None:
    if device not in DEVICES:
        raise WerflowError(f"device is one of {', '.join(DEVICES)}, not {device!r}.")
    if times and not export.settings.word_bounds:
        raise WerflowError(
            f"{export.folder}: this model gives no word times, since its graph came without "
            "phones/align_lexicon.int or phones/word_boundary.int. Copy one from the lang "
            "directory into the graph's, and export again."
        )


def transcripts(
    model: str | Path,
    *audio: str | Path,
    times: bool = False,
    speakers: str = "folder",
    device: str = "auto",
    trust_code: bool = False,
    scp: Mapping[str, str | Path] | None = None,
    pipe: Mapping[str, str] | None = None,
    adapt: Callable[[Acoustic], Acoustic] | None = None,
) -> Generator[Transcript, None, None]:
    """As `transcribe`, but each transcript comes as soon as its batch is decoded.

    `adapt` is for `werflow bench`, which changes the loaded network. It is not public.
    """
    export = open_export(model)
    _check_options(export, times, device)
    with tempfile.TemporaryDirectory(prefix="werflow-") as folder:
        scratch = Path(folder)
        sets = _survey(export, audio, speakers, Archives(scp or {}, pipe or {}), scratch)
        with network.loaded(export, device, trust_code, scratch) as acoustic:
            kaldi = Kaldi(install.locate(say=partial(print, file=sys.stderr)), scratch)
            recogniser = _Recogniser(export, adapt(acoustic) if adapt else acoustic, kaldi, times)
            for given in sets:
                yield from recogniser.transcripts(given)


def transcribe(model: str | Path, *audio: str | Path, **options: Any) -> list[Transcript]:
    """Recognise audio files, folders of them, Kaldi data directories or manifests.

    `model` is an exported folder. The options are those of `werflow transcribe`:

    - `times`: give each transcript its `words`, with times and confidences.
    - `speakers`: which bare files are one speaker's: those of a `folder`, each `file`, or `all`.
    - `device`: `auto`, `cpu` or `cuda`.
    - `trust_code`: let the model run network classes of its own.
    - `scp`, `pipe`: by stream, where Kaldi features are and what they pass through.
    """
    return list(transcripts(model, *audio, **options))
