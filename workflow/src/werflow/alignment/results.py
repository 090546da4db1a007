"""An utterance's alignment as words and phones with times, read from Kaldi's transition ids."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from werflow.alignment.quality import FrameScores, Misfit, score_frames
from werflow.common.errors import SHOWN_PER_KIND, Message, WerflowError
from werflow.corpus.normalise import Token
from werflow.kaldi.programs import Kaldi
from werflow.lang.phones import Phones
from werflow.lang.pronunciations import spoken_words
from werflow.lang.words import Transcripts
from werflow_runtime.extractors import FRAME_SHIFT
from werflow_runtime.segments import Segment, Span, Word

NO_TEXT = "there is no transcript, or no word in it"
NO_PATH = "no path through the transcript fits the audio"
UNWRITTEN = "the transcript lacks this speech"
UNSPOKEN = "this text is not found in the audio"


class AlignedChunk(NamedTuple):
    """A chunk's transition ids, with the transcripts and the features that they align."""

    alignments: Path
    transcripts: Transcripts
    features: Path
    """As the GMM reads them."""


@dataclass(frozen=True)
class Alignment:
    """A segment with its transcript and, once it is aligned, the times of its words and phones."""

    segment: Segment
    tokens: Sequence[Token]
    problem: str = ""
    """Why it could not be aligned."""
    oov: Sequence[str] = ()
    words: Sequence[Word] = ()
    """One for each token that is spoken, as it is written. Times are the recording's."""
    phones: Sequence[Word] = ()
    scores: FrameScores | None = None
    doubted: bool = False
    """Whether it was cut from an utterance in which much of the text is not what is said."""

    @property
    def text(self) -> str:
        return " ".join(token.written for token in self.tokens)

    @property
    def spoken(self) -> list[str]:
        """The words that are said for its tokens."""
        return [word for token in self.tokens for word in token.words]

    @property
    def span(self) -> Span:
        """Its start and end. One with a problem may lie outside its audio, or have none."""
        segment = self.segment
        if self.problem and segment.span and segment.span[1] >= 0:
            return segment.span
        return segment.start, max(segment.end, segment.start)

    @cached_property
    def misfit(self) -> Misfit | None:
        return self.scores.misfit() if self.scores else None

    def complaint(self) -> Message:
        """Its `problem`, as a sentence that says where."""
        segment, (start, end) = self.segment, self.span
        is_whole = segment.id == segment.recording_id
        where = "" if is_whole else f" ({start:.1f} to {end:.1f} s)"
        return f"{segment.id}{where}: {self.problem.removesuffix('.')}."


def _as_written(words: Sequence[Word], tokens: Sequence[Token]) -> Iterator[Word]:
    """A word for each spoken token, which spans all the `words` that are said for it."""
    remaining = iter(words)
    for token in tokens:
        if spoken := list(islice(remaining, len(token.words))):
            yield Word(token.written, spoken[0].start, spoken[-1].end)


def read_alignments(
    kaldi: Kaldi,
    phones: Phones,
    model: Path,
    chunk: AlignedChunk,
    untimed: Mapping[str, Alignment],
    frame_shift: float = FRAME_SHIFT,
) -> dict[str, Alignment]:
    """The `untimed` alignments, by their keys in the chunk, with times or with a problem."""
    spoken = dict(spoken_words(kaldi, phones, model, chunk.alignments, chunk.transcripts))
    scores = score_frames(model, phones, chunk.features, chunk.alignments, frame_shift)

    def timed(key: str, alignment: Alignment) -> Alignment:
        if key not in spoken:
            return replace(alignment, problem=NO_PATH)
        offset = alignment.segment.start
        words = [word.timed(offset, frame_shift) for word in spoken[key]]
        sounds = [
            Word(phones.name(phone), offset + first * frame_shift, offset + last * frame_shift)
            for word in spoken[key]
            for phone, first, last in word.phones
        ]
        written = list(_as_written(words, alignment.tokens))
        return replace(alignment, words=written, phones=sounds, scores=scores[key])

    return {key: timed(key, alignment) for key, alignment in untimed.items()}


def check_any_aligned(alignments: Sequence[Alignment]) -> None:
    if all(alignment.problem for alignment in alignments):
        causes = [alignment.complaint() for alignment in alignments[:SHOWN_PER_KIND]]
        raise WerflowError("\n  ".join(["no utterance could be aligned:", *causes]))
