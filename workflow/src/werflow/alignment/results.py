"""A set's alignments as people use them: TextGrids, CTM files and a ranking of the worst fits."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from werflow.alignment.quality import Misfit, gmm_misfits
from werflow.common.errors import SHOWN_PER_KIND, WerflowError
from werflow.common.spreadsheet import csv_text
from werflow.corpus.normalise import Token
from werflow.kaldi.programs import Kaldi
from werflow.lang.phones import Phones
from werflow.lang.pronunciations import spoken_words
from werflow.lang.words import Transcripts
from werflow_runtime.extractors import FRAME_SHIFT
from werflow_runtime.segments import Word
from werflow_runtime.textgrid import Tiers, in_time_order, speaker_tiers, textgrid
from werflow_runtime.writers import file_name

TIERS = ("words", "phones")
SUMMARIES = ("words.ctm", "phones.ctm", "quality.csv")
NO_PATH = "no path through the transcript fits the audio"
COLUMNS = "utterance speaker recording start end misfit worst_at mean_misfit problem oov text"


class Placement(NamedTuple):
    """Where an utterance lies. Times are seconds."""

    id: str
    speaker: str
    recording: str
    start: float
    end: float
    recording_seconds: float


class AlignedChunk(NamedTuple):
    alignments: Path
    transcripts: Transcripts
    features: Path
    """As the GMM reads them."""


@dataclass(frozen=True)
class Alignment:
    """One utterance's, in its recording's time."""

    segment: Placement
    text: str
    oov: Sequence[str] = ()
    words: Sequence[Word] = ()
    phones: Sequence[Word] = ()
    misfit: Misfit | None = None
    problem: str = ""
    """Why it could not be aligned."""

    def complaint(self) -> str:
        name, _, recording, start, end, _ = self.segment
        where = f" ({start:.1f} to {end:.1f} s)" if name != recording else ""
        return f"{name}{where}: {self.problem.removesuffix('.')}."


def read_alignments(
    kaldi: Kaldi,
    phones: Phones,
    model: Path,
    chunk: AlignedChunk,
    segments: Mapping[str, Placement],
    frame_shift: float = FRAME_SHIFT,
) -> Iterator[Alignment]:
    """Every utterance of the chunk, aligned or not."""
    spoken = dict(spoken_words(kaldi, phones, model, chunk.alignments, chunk.transcripts))
    misfits = gmm_misfits(model, chunk.features, chunk.alignments, frame_shift)

    def interval(key: str, first: int, last: int, label: str) -> Word:
        start = segments[key].start
        return Word(label, start + first * frame_shift, start + last * frame_shift)

    for key, text in chunk.transcripts.text.items():
        oov = [word for word in text.split() if word not in chunk.transcripts.lexicon]
        if key not in spoken:
            yield Alignment(segments[key], text, oov, problem=NO_PATH)
            continue
        words = [interval(key, *w.frames, w.text) for w in spoken[key]]
        sounds = [interval(key, a, b, phones.name(n)) for w in spoken[key] for n, a, b in w.phones]
        yield Alignment(segments[key], text, oov, words, sounds, misfits[key])


def as_written(alignment: Alignment, tokens: Sequence[Token]) -> Alignment:
    """In the writer's spelling. A token that is said as several words spans them all."""
    words, at = [], 0
    for written, said in tokens:
        if own := alignment.words[at : at + len(said)]:
            words.append(Word(written, own[0].start, own[-1].end))
        at += len(said)
    return replace(alignment, text=" ".join(token.written for token in tokens), words=words)


def _intervals(alignments: Iterable[Alignment], tier: str) -> list[Word]:
    return in_time_order(interval for each in alignments for interval in getattr(each, tier))


def _tiers(alignments: Sequence[Alignment]) -> Tiers:
    """An utterance with no speaker is its own, which is no reason for a tier."""
    return speaker_tiers(
        (
            "" if each.segment.speaker == each.segment.id else each.segment.speaker,
            {tier: getattr(each, tier) for tier in TIERS},
        )
        for each in alignments
    )


def _ctm(recordings: Mapping[str, Sequence[Alignment]], tier: str) -> Iterator[str]:
    for name, alignments in recordings.items():
        for word in _intervals(alignments, tier):
            label = word.text.replace(" ", "_")
            yield f"{name} 1 {word.start:.3f} {word.end - word.start:.3f} {label}\n"


def _quality_row(each: Alignment) -> list[object]:
    segment, fit = each.segment, each.misfit
    times = [round(segment.start, 3), round(segment.end, 3)]
    figures = [fit.worst, segment.start + fit.worst_at, fit.mean] if fit else []
    rounded: Sequence[float | None] = (
        [round(figure, 2) for figure in figures] if fit else [None, None, None]
    )
    return [*segment[:3], *times, *rounded, each.problem, " ".join(each.oov), each.text]


def _worst_first(each: Alignment) -> tuple[float, str]:
    return -each.misfit.worst if each.misfit else -math.inf, each.segment.id


def check_any_aligned(alignments: Sequence[Alignment]) -> None:
    if all(each.problem for each in alignments):
        causes = [each.complaint() for each in alignments[:SHOWN_PER_KIND]]
        raise WerflowError("\n  ".join(["no utterance could be aligned:", *causes]))


def alignment_files(alignments: Sequence[Alignment]) -> dict[str, str]:
    """The text of each file, by name. A recording with no aligned utterance gets no TextGrid."""
    recordings: dict[str, list[Alignment]] = {}
    for each in sorted(alignments, key=lambda each: each.segment.recording):
        if not each.problem:
            recordings.setdefault(each.segment.recording, []).append(each)
    files = {
        file_name(name, "textgrid"): textgrid(_tiers(own), own[0].segment.recording_seconds)
        for name, own in recordings.items()
    }
    files |= {f"{tier}.ctm": "".join(_ctm(recordings, tier)) for tier in TIERS}
    rows = map(_quality_row, sorted(alignments, key=_worst_first))
    return files | {"quality.csv": csv_text([COLUMNS.split(), *rows])}


def write_alignments(
    kaldi: Kaldi,
    phones: Phones,
    model: Path,
    chunks: Iterable[AlignedChunk],
    segments: Iterable[Placement],
    folder: Path,
    frame_shift: float = FRAME_SHIFT,
    written: Mapping[str, Sequence[Token]] | None = None,
) -> list[str]:
    """Fill `folder`, and return the ids of the utterances that could not be aligned."""
    by_id = {segment.id: segment for segment in segments}

    def read(chunk: AlignedChunk) -> list[Alignment]:
        found = read_alignments(kaldi, phones, model, chunk, by_id, frame_shift)
        return [as_written(each, written[each.segment.id]) if written else each for each in found]

    alignments = [each for some in kaldi.map(read, chunks) for each in some]
    check_any_aligned(alignments)
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in alignment_files(alignments).items():
        (folder / name).write_bytes(text.encode())
    return sorted(each.segment.id for each in alignments if each.problem)
