"""Alignments as people use them: TextGrids, CTM files and a ranking of the worst fits."""

import io
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from werflow.alignment.results import AlignedChunk, Alignment, check_any_aligned, read_alignments
from werflow.common.errors import WerflowError
from werflow.common.files import read_text
from werflow.common.spreadsheet import csv_text, read_csv
from werflow.corpus.normalise import Token
from werflow.kaldi.programs import Kaldi
from werflow.lang.phones import Phones
from werflow_runtime.extractors import FRAME_SHIFT
from werflow_runtime.files import OutputFolder
from werflow_runtime.segments import Segment
from werflow_runtime.textgrid import Turn, speaker_tiers, textgrid
from werflow_runtime.writers import file_name

TIERS = ("words", "phones")
QUALITY = "quality.csv"
SUMMARIES = ("words.ctm", "phones.ctm", QUALITY)
COLUMNS = "utterance speaker recording start end misfit worst_at mean_misfit problem oov text"

QualityRow = dict[str, str]


def _textgrid(alignments: Sequence[Alignment]) -> str:
    """One recording's TextGrid. An utterance that is its own speaker gets no tiers of its own."""
    turns = []
    for alignment in alignments:
        segment, tiers = alignment.segment, {tier: getattr(alignment, tier) for tier in TIERS}
        speaker = "" if segment.speaker == segment.id else segment.speaker
        turns.append(Turn(segment.tier, speaker, segment.channel, tiers))
    return textgrid(speaker_tiers(turns), alignments[0].segment.recording_seconds)


def _ctm_lines(recording: str, alignments: Sequence[Alignment], tier: str) -> Iterator[str]:
    """One recording's lines, in order of time."""
    words = [(word, a.segment.channel) for a in alignments for word in getattr(a, tier)]
    for word, channel in sorted(words, key=lambda pair: (pair[0].start, pair[0].end)):
        label = word.text.replace(" ", "_")
        yield f"{recording} {channel} {word.start:.3f} {word.end - word.start:.3f} {label}\n"


def _quality_row(alignment: Alignment) -> QualityRow:
    segment, fit = alignment.segment, alignment.misfit
    times = [str(round(time, 3)) for time in alignment.span]
    figures = [fit.worst, segment.start + fit.worst_at, fit.mean] if fit else []
    cells = [segment.id, segment.speaker, segment.recording_id, *times]
    cells += [str(round(figure, 2)) for figure in figures] or ["", "", ""]
    cells += [alignment.problem, " ".join(alignment.oov), alignment.text]
    return dict(zip(COLUMNS.split(), cells, strict=True))


def _worst_first(row: QualityRow) -> tuple[float, str]:
    """The sort key of `quality.csv`. A row without a misfit has a problem."""
    with suppress(ValueError):
        return -float(row["misfit"]), row["utterance"]
    return -math.inf, row["utterance"]


def _files(
    alignments: Sequence[Alignment],
    earlier_rows: Sequence[QualityRow] = (),
    earlier_lines: Mapping[str, Sequence[str]] | None = None,
) -> dict[str, str]:
    """The text of each file, by name. A recording with no aligned utterance gets no TextGrid."""
    recordings: dict[str, list[Alignment]] = {}
    for alignment in (alignment for alignment in alignments if not alignment.problem):
        recordings.setdefault(alignment.segment.recording_id, []).append(alignment)
    files = {file_name(name, "textgrid"): _textgrid(some) for name, some in recordings.items()}
    for tier in TIERS:
        lines = [line for name, some in recordings.items() for line in _ctm_lines(name, some, tier)]
        lines += earlier_lines[tier] if earlier_lines else ()
        files[f"{tier}.ctm"] = "".join(sorted(lines, key=_recording_of))
    rows = sorted([*earlier_rows, *map(_quality_row, alignments)], key=_worst_first)
    cells = ([row[column] for column in COLUMNS.split()] for row in rows)
    return files | {QUALITY: csv_text([COLUMNS.split(), *cells])}


def _recording_of(ctm_line: str) -> str:
    return ctm_line.partition(" ")[0]


def _earlier_text(path: Path) -> str:
    """A summary's text. One that is no text at all is there only under `force`, and is dropped."""
    with suppress(WerflowError):
        return read_text(path)
    return ""


def reserve_files(folder: OutputFolder, utterances: Iterable[Segment]) -> None:
    """Raise if aligning these utterances would replace a file that must stay."""
    textgrids = {file_name(u.recording_id, "textgrid"): u.audio for u in utterances}
    folder.reserve(textgrids | dict.fromkeys(SUMMARIES))


def update_folder(folder: OutputFolder, alignments: Sequence[Alignment]) -> None:
    """Write a batch of alignments. The rows of recordings that are not in it stay."""
    batch = {alignment.segment.recording_id for alignment in alignments}
    table = read_csv(io.StringIO(_earlier_text(folder.path / QUALITY)))
    rows = [row for row in table if {*COLUMNS.split()} <= {*row} and row["recording"] not in batch]
    lines = {
        tier: [
            line
            for line in io.StringIO(_earlier_text(folder.path / f"{tier}.ctm"))
            if _recording_of(line) not in batch and len(line.split()) == 5
        ]
        for tier in TIERS
    }
    files = _files(alignments, rows, lines)
    for name in sorted({file_name(recording, "textgrid") for recording in batch} - files.keys()):
        folder.retire(name)
    folder.write(files)


def write_alignments(
    kaldi: Kaldi,
    phones: Phones,
    model: Path,
    chunks: Iterable[AlignedChunk],
    segments: Iterable[Segment],
    folder: Path,
    frame_shift: float = FRAME_SHIFT,
    written: Mapping[str, Sequence[Token]] | None = None,
    may_all_fail: bool = False,
) -> list[str]:
    """Fill `folder` from the workflow's chunks, and return the ids that could not be aligned."""
    by_id = {segment.id: segment for segment in segments}

    def read(chunk: AlignedChunk) -> Iterable[Alignment]:
        untimed = {}
        for key, text in chunk.transcripts.text.items():
            tokens = written[key] if written else [Token(word, (word,)) for word in text.split()]
            oov = [word for word in text.split() if word not in chunk.transcripts.lexicon]
            untimed[key] = Alignment(by_id[key], tokens, oov=oov)
        return read_alignments(kaldi, phones, model, chunk, untimed, frame_shift).values()

    alignments = [alignment for some in kaldi.map(read, chunks) for alignment in some]
    if not may_all_fail:
        check_any_aligned(alignments)
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in _files(alignments).items():
        (folder / name).write_bytes(text.encode())
    return sorted(alignment.segment.id for alignment in alignments if alignment.problem)
