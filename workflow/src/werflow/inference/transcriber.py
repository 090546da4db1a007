"""From the user's inputs to transcripts, a bounded batch at a time."""

import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch

from werflow.common.errors import Problems, WerflowError
from werflow.corpus.inputs import InputSet, read_inputs
from werflow.decoding.paths import chosen_paths
from werflow.decoding.scores import rounded
from werflow.decoding.timing import WordAligner, joined_words, timed_words
from werflow.engine.digests import FileCache
from werflow.inference import network
from werflow.inference.adaptation import adapted
from werflow.inference.encoding import Encoding
from werflow.inference.exported import Export, open_export
from werflow.inference.neural_lm import NeuralRescorer
from werflow.inference.pieces import Extent, Piece, check_audio, cut_long
from werflow.inference.searches import Searches, temporary_kaldi, transient_searches
from werflow.inference.streams import Archives, Stream, find_stream
from werflow.kaldi.ark import Matrix, as_compressed
from werflow.kaldi.programs import Kaldi
from werflow.kaldi.vectors import read_symbols
from werflow.training import inference
from werflow.training.acoustic import Acoustic
from werflow.training.store import Index, Table
from werflow_runtime.segments import Word
from werflow_runtime.transcript import Transcript

BATCH_FRAMES = 60_000  # whose lattices wait in a temporary file

Scores = Iterator[tuple[str, Matrix]]
"""Keyed by the piece's number: Kaldi never sees the user's ids, which pieces share."""


@dataclass(frozen=True)
class Checked:
    """A set in which nothing is left to fail."""

    speech: InputSet
    extents: dict[str, Extent]
    streams: dict[str, Stream]


def survey(
    export: Export,
    given: Sequence[str | Path],
    times: bool,
    speakers: str | None,
    archives: Archives,
    scratch: Path,
    tiers: Sequence[str] = (),
) -> list[Checked]:
    if times and not export.settings.word_bounds:
        raise WerflowError(
            f"{export.folder}: this model gives no word times, since its graph came without "
            "phones/align_lexicon.int or phones/word_boundary.int. Copy one from the lang "
            "directory into the graph's, and export again."
        )
    problems, facts, sets = Problems(), FileCache(scratch / "facts.json"), []
    types = [settings.type for settings in export.streams.values()]
    archives.check(export, problems)
    problems.raise_errors()
    speakers = speakers or "folder"  # the default that exports of format 1 were made under
    for speech in read_inputs(
        given, problems, speakers=speakers, tiers=tiers, audio=set(types) != {"kaldi"}
    ):
        extents = check_audio(speech.segments, "kaldi" not in types, problems)
        with problems.collect():
            find = partial(find_stream, export, speech=speech, archives=archives, facts=facts)
            streams = {name: find(name, problems=problems) for name in export.streams}
            sets.append(Checked(speech, extents, streams))
    problems.raise_errors()
    for warning in problems.warnings:
        print(f"Warning: {warning}", file=sys.stderr)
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


def _batch(scores: Scores, keys: list[str]) -> Scores:
    """The first few, whose keys are added to `keys`."""
    frames = 0
    for key, matrix in scores:
        keys.append(key)
        yield key, matrix
        frames += len(matrix)
        if frames >= BATCH_FRAMES:
            return


def _within(scores: Matrix, before: int, after: int) -> Matrix:
    return scores[before : max(len(scores) - after, before + 1)]


def _moved(word: Word, offset: float) -> Word:
    return replace(word, start=round(word.start + offset, 2), end=round(word.end + offset, 2))


class Recogniser:
    """A loaded export. Its network must be `running` while it is used."""

    def __init__(self, export: Export, acoustic: Acoustic, searches: Searches) -> None:
        self.export, self.acoustic, self.searches = export, acoustic, searches
        self._symbols = read_symbols(export["words"])
        encoded = any(each.type == "encoder" for each in export.streams.values())
        self._encoding = Encoding(export, acoustic.device) if encoded else None
        neural = export.settings.neural_lm
        self._neural = NeuralRescorer(export, self._symbols, acoustic.device) if neural else None

    def _stream(
        self, outer: Kaldi, given: Checked, pieces: Sequence[Piece], name: str
    ) -> Iterator[Matrix]:
        with outer.apart() as kaldi:
            stream, speech = given.streams[name], given.speech
            if self._encoding and stream.settings.type == "encoder":
                yield from self._encoding.read(name, stream.sources(speech, pieces), kaldi.scratch)
                return
            matrices = stream.read(speech, pieces, kaldi)
            compact, passes = name in self.acoustic.compact, self.searches.adapting
            if name in self.export.adapted:
                matrices = adapted(kaldi, self.export, passes, speech, pieces, matrices, compact)
            yield from map(as_compressed, matrices) if compact else matrices

    def _tables(self, kaldi: Kaldi, given: Checked, pieces: Sequence[Piece]) -> Iterator[Table]:
        streams = [self._stream(kaldi, given, pieces, name) for name in given.streams]
        index = Index(sizes={}, compact=self.acoustic.compact)
        for piece, matrices in zip(pieces, zip(*streams, strict=True), strict=True):
            named = dict(zip(given.streams, matrices, strict=True))
            yield index.add(piece.utterance.id, named, None)

    def _scores(self, tables: Iterable[Table]) -> Iterator[Matrix]:
        settings = self.export.settings
        for run in _runs(tables):
            table, lengths = np.concatenate(run), [len(rows) for rows in run]
            scores = inference.scores(self.acoustic, table, lengths, settings.output)
            yield from map(rounded, scores) if settings.rounded_scores else scores

    def _words(self, kaldi: Kaldi, made: Path, times: bool) -> dict[str, list[Word]]:
        export, settings = self.export, self.export.settings
        model, weights = export["transitions"], (settings.lm_weight, settings.penalty)
        try:
            if times and (kind := settings.word_bounds):
                aligner = WordAligner(kind, export["word_bounds"], model, settings.frame_shift)
                return timed_words(kaldi, made, weights, settings.mbr, aligner, self._symbols)
            (paths,) = chosen_paths(kaldi, [[made]], [weights], settings.mbr)
            return {
                k: joined_words(Word(self._symbols[n], 0, 0, 0) for n in ids)
                for k, ids in paths.items()
            }
        except KeyError as error:
            raise WerflowError(
                f"{export.folder}: words.txt lacks word {error} of the graph. Export again."
            ) from None

    def _heard(
        self, outer: Kaldi, given: Checked, pieces: Sequence[Piece], times: bool
    ) -> Iterator[list[Word]]:
        """Each piece's words, in its recording's time."""
        shift, ignored = self.export.settings.frame_shift, set(self.export.settings.ignore)
        margins = [[int(seconds / shift) for seconds in piece.margins] for piece in pieces]
        made = enumerate(self._scores(self._tables(outer, given, pieces)))
        scores = ((str(n), _within(matrix, *margins[n])) for n, matrix in made)
        for first in scores:  # so that adaptation is over before the search reads its graph
            with outer.apart() as kaldi:
                keys: list[str] = []
                batch = _batch(chain([first], scores), keys)
                self.searches.decoding(batch, lattices := kaldi.scratch / "made.lat")
                lattices = self._neural(kaldi, lattices) if self._neural else lattices
                words = self._words(kaldi, lattices, times)
            for key in keys:
                offset = pieces[int(key)].offset + margins[int(key)][0] * shift
                yield [_moved(w, offset) for w in words.get(key, []) if w.text not in ignored]

    def transcripts(self, kaldi: Kaldi, given: Checked, times: bool) -> Iterator[Transcript]:
        utterances = given.speech.segments
        pieces = kaldi.map(lambda each: cut_long(each, given.extents.get(each.id)), utterances)
        heard = self._heard(kaldi, given, list(chain.from_iterable(pieces)), times)
        for utterance, own in zip(utterances, pieces, strict=True):
            words = tuple(word for _ in own for word in next(heard))
            extent = given.extents.get(utterance.id)
            yield Transcript(
                utterance.id,
                utterance.recording or utterance.id,
                " ".join(word.text for word in words),
                words if times else None,
                utterance.speaker
                if utterance.recording and utterance.speaker != utterance.id
                else "",
                extent.recording_seconds if extent else 0.0,
            )


def transcripts(
    model: str | Path,
    *audio: str | Path,
    times: bool = False,
    speakers: str | None = None,
    tiers: Sequence[str] = (),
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
    threads, archives = torch.get_num_threads(), Archives(scp or {}, pipe or {})
    with temporary_kaldi(threads) as kaldi:
        sets = survey(export, audio, times, speakers, archives, kaldi.scratch, tiers)
        with network.loaded(export, device, threads, trust_code, kaldi.scratch) as acoustic:
            searches = transient_searches(kaldi, export)
            recogniser = Recogniser(export, adapt(acoustic) if adapt else acoustic, searches)
            for given in sets:
                yield from recogniser.transcripts(kaldi, given, times)


def transcribe(model: str | Path, *audio: str | Path, **options: Any) -> list[Transcript]:
    """Recognise audio files, folders of them, Kaldi data directories or manifests.

    `model` is an exported folder. The options are those of `werflow transcribe`:

    - `times`: give each transcript its `words`, with times and confidences.
    - `speakers`: which bare files are one speaker's: those of a `folder`, each `file`, or `all`.
    - `tiers`: patterns for the tiers, in TextGrids beside the audio, whose turns are transcribed.
    - `device`: `auto`, `cpu` or `cuda`.
    - `trust_code`: let the model run network classes of its own.
    - `scp`, `pipe`: by stream, where Kaldi features are and what they pass through.
    """
    return list(transcripts(model, *audio, **options))
