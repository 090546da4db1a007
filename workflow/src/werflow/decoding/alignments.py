"""A set's alignments as people use them: TextGrids, CTM files and a ranking of the worst fits."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from werflow.decoding.quality import Misfit, gmm_misfits
from werflow.decoding.textgrid import Interval, textgrid_name, write_textgrid
from werflow.errors import WerflowError
from werflow.features.extractors import FRAME_SHIFT
from werflow.kaldi.programs import Kaldi
from werflow.lang.phones import Phones
from werflow.lang.pronunciations import spoken_words
from werflow.lang.words import Transcripts
from werflow.spreadsheet import csv_text

TIERS = ("words", "phones")
NO_PATH = "no path through the transcript fits the audio"
COLUMNS = "utterance speaker recording start end misfit worst_at mean_misfit problem oov text"


class Segment(NamedTuple):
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

    segment: Segment
    text: str
    oov: Sequence[str] = ()
    words: Sequence[Interval] = ()
    phones: Sequence[Interval] = ()
    misfit: Misfit | None = None
    problem: str = ""
    """Why it could not be aligned."""


def read_alignments(
    kaldi: Kaldi,
    phones: Phones,
    model: Path,
    chunk: AlignedChunk,
    segments: Mapping[str, Segment],
    frame_shift: float = FRAME_SHIFT,
) -> Iterator[Alignment]:
    """Every utterance of the chunk, aligned or not."""
    spoken = dict(spoken_words(kaldi, phones, model, chunk.alignments, chunk.transcripts))
    misfits = gmm_misfits(kaldi, model, chunk.features, chunk.alignments, frame_shift)

    def interval(key: str, first: int, last: int, label: str) -> Interval:
        start = segments[key].start
        return Interval(start + first * frame_shift, start + last * frame_shift, label)

    for key, text in chunk.transcripts.text.items():
        oov = [word for word in text.split() if word not in chunk.transcripts.lexicon]
        if key not in spoken:
            yield Alignment(segments[key], text, oov, problem=NO_PATH)
            continue
        words = [interval(key, w.phones[0][1], w.phones[-1][2], w.text) for w in spoken[key]]
        sounds = [interval(key, a, b, phones.name(n)) for w in spoken[key] for n, a, b in w.phones]
        yield Alignment(segments[key], text, oov, words, sounds, misfits[key])


def _intervals(alignments: Iterable[Alignment], tier: str) -> list[Interval]:
    return sorted(interval for each in alignments for interval in getattr(each, tier))


def _tiers(alignments: Sequence[Alignment]) -> dict[str, list[Interval]]:
    """Speakers may talk at once, so several get tiers of their own, named as MFA names them."""
    speakers: dict[str, list[Alignment]] = {}
    for each in alignments:
        speakers.setdefault(each.segment.speaker, []).append(each)
    return {
        f"{speaker} - {tier}" if len(speakers) > 1 else tier: _intervals(own, tier)
        for speaker, own in sorted(speakers.items())
        for tier in TIERS
    }


def _ctm(recordings: Mapping[str, Sequence[Alignment]], tier: str) -> Iterator[str]:
    for name, alignments in recordings.items():
        for start, end, label in _intervals(alignments, tier):
            yield f"{name} 1 {start:.3f} {end - start:.3f} {label}\n"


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


def write_folder(alignments: Sequence[Alignment], folder: Path) -> None:
    """A recording with no aligned utterance gets no TextGrid. `quality.csv` lists them all."""
    recordings: dict[str, list[Alignment]] = {}
    for each in sorted(alignments, key=lambda each: each.segment.recording):
        if not each.problem:
            recordings.setdefault(each.segment.recording, []).append(each)
    if not recordings:
        example = "".join(f" {a.segment.id!r}: {a.problem}." for a in alignments[:1])
        raise WerflowError(f"no utterance could be aligned.{example} Do text and audio match?")
    folder.mkdir(parents=True, exist_ok=True)
    for name, own in recordings.items():
        write_textgrid(folder / textgrid_name(name), _tiers(own), own[0].segment.recording_seconds)
    for tier in TIERS:
        with open(folder / f"{tier}.ctm", "w", encoding="utf-8") as stream:
            stream.writelines(_ctm(recordings, tier))
    rows = map(_quality_row, sorted(alignments, key=_worst_first))
    (folder / "quality.csv").write_text(csv_text([COLUMNS.split(), *rows]), "utf-8", newline="")


def write_alignments(
    kaldi: Kaldi,
    phones: Phones,
    model: Path,
    chunks: Iterable[AlignedChunk],
    segments: Iterable[Segment],
    folder: Path,
    frame_shift: float = FRAME_SHIFT,
) -> list[str]:
    """Fill `folder`, and return the ids of the utterances that could not be aligned."""
    by_id = {segment.id: segment for segment in segments}

    def read(chunk: AlignedChunk) -> list[Alignment]:
        return list(read_alignments(kaldi, phones, model, chunk, by_id, frame_shift))

    alignments = [each for some in kaldi.map(read, chunks) for each in some]
    write_folder(alignments, folder)
    return sorted(each.segment.id for each in alignments if each.problem)
