"""Adding to a TextGrid, and telling its untranscribed turns from its pauses."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from praatio.utilities.textgrid_io import getTextgridAsStr

from werflow.common.files import nfc
from werflow.corpus.drafts import DOUBT_TIER, MARK_TIER, UNCHECKED
from werflow.corpus.textgrids import INTERVALS, GridEntry, GridTier, parse_textgrid, read_textgrid
from werflow.corpus.tier_roles import Tier
from werflow.filling.speech import shared_seconds
from werflow_runtime.segments import Span

SHORTEST_TURN, LONGEST_TURN = 0.5, 60  # seconds


class TextGridEditor:
    """A TextGrid in memory, whose blank intervals can be filled, and which can get more tiers."""

    def __init__(self, path: Path) -> None:
        self.path, (self._span, self._tiers) = path, parse_textgrid(path)
        self.origin = 0.0
        """The time in the recording that the editor shows as 0."""
        self.extent = max(self._span[0], 0), self._span[1]
        """The part of the recording that can be annotated."""

    def tiers(self) -> list[Tier]:
        return read_textgrid(self.path)

    def _named(self, name: str) -> list[GridTier]:
        return [t for t in self._tiers if t.kind == INTERVALS and nfc(t.name.strip()) == name]

    def empty_turns(
        self, tiers: Iterable[str], turns: Sequence[Span], speech: Sequence[Span]
    ) -> list[tuple[str, Span]]:
        """The blank intervals of these tiers that are turns, each with its tier's name.

        One is a turn if it is mostly `speech`, and holds no other turn. One of `turns`, or a
        shorter blank one, would show that it is just the time in which somebody else talks.
        """
        entries = ((name, e) for name in tiers for tier in self._named(name) for e in tier.entries)
        blanks = [(name, entry.span) for name, entry in entries if not entry.label.strip()]
        taken, empty = list(turns), []
        for name, (start, end) in sorted(blanks, key=lambda blank: blank[1][1] - blank[1][0]):
            seconds = end - start
            if (
                SHORTEST_TURN <= seconds <= LONGEST_TURN
                and 2 * shared_seconds((start, end), speech) > seconds
                and all(2 * (min(b, end) - max(a, start)) < min(b - a, seconds) for a, b in taken)
            ):
                taken.append((start, end))
                empty.append((name, (start, end)))
        return empty

    def _label(self, name: str, span: Span, label: str) -> None:
        """Make a span one interval of a tier of werflow's, in place of what was there."""
        if not self._named(name):
            if not label:
                return
            self._tiers.append(GridTier(INTERVALS, name, self._span, [GridEntry(*self._span, "")]))
        entries, (start, end) = self._named(name)[0].entries, span
        before = [e._replace(end=min(e.end, start)) for e in entries if e.start < start]
        after = [e._replace(start=max(e.start, end)) for e in entries if e.end > end]
        entries[:] = [*before, GridEntry(start, end, label), *after]

    def add_turn(self, tier: str, span: Span, participant: str = "") -> None:
        """Add an empty turn to a tier, which is added too if it is not there."""
        self._label(tier, span, " ")

    def fill(self, tier: str, span: Span, text: str, doubt: str) -> None:
        """Give the turn with this span a draft, its mark, and a note of what is doubtful in it."""
        places = [
            (namesake.entries, number)
            for namesake in self._named(tier)
            for number, entry in enumerate(namesake.entries)
            if entry.span == span
        ]
        entries, number = min(places, key=lambda at: bool(at[0][at[1]].label.strip()))
        entries[number] = entries[number]._replace(label=text)
        self._label(MARK_TIER + tier, span, f"{UNCHECKED} {text}")
        self._label(DOUBT_TIER + tier, span, doubt)

    def text(self, destination: Path) -> str:
        """The whole file, in Praat's long format, which is the same at any `destination`."""
        tiers = [
            {
                "class": kind,
                "name": name,
                "xmin": start,
                "xmax": end,
                "entries": [e[:3] if kind == INTERVALS else (e.start, e.label) for e in entries],
            }
            for kind, name, (start, end), entries in self._tiers
        ]
        grid = {"xmin": self._span[0], "xmax": self._span[1], "tiers": tiers}
        return getTextgridAsStr(grid, "long_textgrid", includeBlankSpaces=False)
