"""What `werflow score` reads from a file of transcripts, whatever its format."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from werflow.corpus.audio import Address
from werflow_runtime.segments import Segment, Span


class TextEntry(NamedTuple):
    """Some text, and what its file says of where it was spoken."""

    place: str
    """The `file:line`, for messages."""
    text: str
    recording: str
    """An utterance that is not said to be part of a recording is its own."""
    id: str = ""
    """Empty for what is no utterance: a timed word, a subtitle or a line of running text."""
    span: Span | None = None
    channel: str = ""
    audio: str = ""

    @classmethod
    def of(cls, segment: Segment) -> "TextEntry":
        """The entry of a dataset's utterance. Its channel is counted from 1, as in CTM."""
        address, recording = Address.parse(segment.audio or ""), segment.recording or segment.id
        channel = "" if address.channel is None else str(address.channel + 1)
        text, audio = segment.text or "", address.source
        return cls(segment.place, text, recording, segment.id, segment.span, channel, audio)

    @property
    def start(self) -> float:
        return self.span[0] if self.span else 0.0

    @property
    def middle(self) -> float:
        return sum(self.span or ()) / 2


@dataclass(frozen=True)
class Texts:
    """A reference, or one system's output."""

    path: Path
    entries: list[TextEntry]
    sclite: bool = False
    """Whether it is in one of sclite's formats, in which braces and parentheses are markup."""
    unnamed: bool = False
    """Whether it is one file that names no recording, so that its own name stands in."""
    has_other_text: bool = False
    """Whether it is a sheet in which a column that was not read has much the same words."""
