"""What was said, and when."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from werflow_runtime.segments import Segment, Word


@dataclass(frozen=True)
class Transcript:
    """What was recognised in one utterance."""

    id: str
    recording: str
    """The same as `id`, unless the utterance is a segment."""
    text: str
    words: tuple[Word, ...] | None = None
    """None unless times were asked for."""
    speaker: str = field(default="", compare=False)
    """Empty unless a dataset names one."""
    recording_seconds: float = field(default=0.0, compare=False)
    """0 where features stand in for the audio."""
    channel: int = field(default=1, compare=False)
    """Counted from 1, as in a CTM file."""
    tier: int = field(default=0, compare=False)
    """The position of its tier in the annotation file that marked it."""

    @classmethod
    def of(cls, utterance: Segment, words: Sequence[Word], times: bool) -> Self:
        named = utterance.recording and utterance.speaker != utterance.id
        return cls(
            utterance.id,
            utterance.recording_id,
            " ".join(word.text for word in words),
            tuple(words) if times else None,
            utterance.speaker if named else "",
            utterance.recording_seconds,
            utterance.channel,
            utterance.tier,
        )

    def line(self) -> str:
        """The transcript as a line of Kaldi's `text`, or of `hyp.txt`."""
        return f"{self.id} {self.text}\n" if self.text else f"{self.id}\n"

    def ctm(self) -> str:
        """The words as lines of a CTM file.

        >>> print(Transcript("a", "a", "yes", (Word("yes", 0.25, 0.7, 0.984),)).ctm(), end="")
        a 1 0.25 0.45 yes 0.98
        """
        if self.words is None:
            raise ValueError("this transcript has no times. Ask for them with times=True.")
        return "".join(
            ("" if word.aligned else ";; the times of the next word are approximate\n")
            + f"{self.recording} {self.channel} {word.start:.2f} {word.end - word.start:.2f} "
            + f"{word.text} {word.confidence:.2f}\n"
            for word in self.words
        )
