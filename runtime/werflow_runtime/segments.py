"""A segment of speech, and a word with its times. Every reader, stage and writer uses these."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal

JOIN = "⁀"  # opens a subword unit that goes on from the one before

Span = tuple[float, float]
"""A start and an end, in seconds. An end of -1 is the recording's."""
Status = Literal["", "empty", "wordless", "draft", "corrected"]
"""What a turn in an annotation file holds, if not a person's own transcript: nothing, only marks
such as `***`, a model's unchecked draft, or a draft that a person has changed or approved."""


@dataclass(slots=True)
class Segment:
    """A span of one recording, with its speaker and perhaps its text.

    A dataset's utterances are segments, and so are the parts that a long one is cut into.
    """

    id: str
    speaker: str
    """The same as `id` where nobody is named."""
    text: str | None = None
    """Words with one space between them. None if there is no transcript."""
    audio: str | None = None
    """The recording and its channel: a path, or a shell command if it ends in `|`."""
    span: Span | None = None
    """None for the whole recording."""
    place: str = ""
    """The `file:line` that names the audio, for messages."""
    recording: str | None = None
    """The id of the recording that `span` is a part of."""
    written: str | None = None
    """The user's own text, if `text` has been normalised."""
    recording_seconds: float = 0
    """The length of the whole recording. 0 until its audio has been opened."""
    varies: bool = False
    """Whether its recording is known to be more than one steady sound."""
    part_of: str | None = None
    """The id of the utterance that it was cut from."""
    margins: tuple[float, float] = (0, 0)
    """The seconds at its start and end that hold no speech. They are context, and not searched."""
    tier: int = 0
    """The position of its tier in the annotation file that it was read from."""
    subset: str = ""
    """Its corpus's own name for its part, such as `validation`, from a manifest's `split`."""
    status: Status = ""
    """A `draft` or `wordless` turn has no `text`. What its file has for it is `written`."""

    @property
    def recording_id(self) -> str:
        """Its `recording`, or its own id if it is a whole one."""
        return self.recording or self.id

    @property
    def channel(self) -> int:
        """Its channel as a CTM file numbers it, from 1. The mix of all channels is 1 too."""
        chosen = re.match("channel=([0-9]+):", self.audio or "")
        return int(chosen[1]) + 1 if chosen else 1

    @property
    def start(self) -> float:
        return self.span[0] if self.span else 0.0

    @property
    def end(self) -> float:
        """Where it ends in its recording, whose length must be known."""
        end = self.span[1] if self.span else -1
        return self.recording_seconds if end < 0 else min(end, self.recording_seconds)

    @property
    def seconds(self) -> float:
        return self.end - self.start

    @property
    def silent(self) -> bool:
        """Whether the segmenter found no speech in it, so that it has no words."""
        return 0 < self.seconds <= sum(self.margins)

    def part(self, number: int, span: Span, **changes: Any) -> "Segment":
        """One of the segments that it is cut into. Their ids sort by `number`."""
        name = f"{self.id}#{number:05}"
        return replace(self, id=name, span=span, part_of=self.id, **changes)


@dataclass(frozen=True)
class Word:
    text: str
    start: float
    """Seconds into the recording."""
    end: float
    confidence: float = 1.0
    """The chance that it is right: its posterior in the lattice, which an export calibrates."""
    aligned: bool = True
    """False where the times are only the lattice's estimate, as for a word cut off at the end."""


def joined_words(units: Iterable[Word]) -> list[Word]:
    """Join subword units into words, which span them all and take the lowest confidence."""
    words: list[Word] = []
    for unit in units:
        if words and unit.text.startswith(JOIN):
            head = words.pop()
            text = head.text + unit.text.removeprefix(JOIN)
            confidence = min(head.confidence, unit.confidence)
            unit = Word(text, head.start, unit.end, confidence, head.aligned and unit.aligned)
        words.append(replace(unit, text=unit.text.removeprefix(JOIN)))
    return words
