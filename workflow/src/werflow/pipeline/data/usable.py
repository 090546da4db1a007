"""A set as the survey found it. Experiments that select the same utterances share one."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from werflow.common.errors import Problems
from werflow.corpus.selection import Selection
from werflow.pipeline.data.sources import Source
from werflow.pipeline.data.survey import Survey
from werflow_runtime.segments import Segment
from werflow_runtime.speakers import speaker_groups

Scp = Path | None
"""Where a stream's matrices are listed. None for a stream that is made from the audio."""


@dataclass(frozen=True)
class UsableSet:
    """A set's utterances and sources, without those that `leave_out: unusable` drops."""

    selection: Selection
    sifted: tuple[Scp, ...]
    """The streams in which a fault leaves an utterance out. Empty unless `leave_out: unusable`."""
    survey: Survey = field(repr=False)

    def _surveyed(self, scp: Scp) -> Source:
        return (
            self.survey.matrices(scp, self.selection) if scp else self.survey.audio(self.selection)
        )

    def faults(self, streams: tuple[Scp, ...]) -> Problems:
        """What is wrong with single utterances, in any of these streams."""
        faults = Problems()
        for scp in streams:
            self._surveyed(scp)
        for scp in dict.fromkeys([None, *streams]):
            faults.take(self.survey.faults(self.selection, scp))
        return faults

    @cached_property
    def utterances(self) -> list[Segment]:
        """The usable utterances, with their text as it was written."""
        listed = self.survey.dataset(self.selection)
        unusable = set(self.faults(self.sifted).culprits.values()) if self.sifted else ()
        return [u for u in listed if u.id not in unusable] if unusable else listed

    @cached_property
    def speaker_groups(self) -> dict[str, str]:
        return speaker_groups(self.utterances)

    def source(self, scp: Scp) -> Source:
        """The digest, length and place of each utterance's audio or matrix."""
        whole = self._surveyed(scp)

        def usable() -> Source:
            return replace(whole, items={u.id: whole.items[u.id] for u in self.utterances})

        return self.survey.once((self, "source", scp), usable) if self.sifted else whole

    def frames(self, scp: Scp) -> int:
        lengths = (item.frames for item in self.source(scp).items.values())
        return self.survey.once((self, "frames", scp), lambda: sum(lengths))
