"""The phone inventory: numbers, topology, and which phones may share states."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby, product

from werflow.config.base import Section

SILENCE_NAMES = ("sil", "spn", "nsn")
POSITIONS = ("_B", "_E", "_I", "_S")


def _state(number: int, targets: dict[int, float]) -> str:
    arcs = " ".join(f"<Transition> {target} {p}" for target, p in targets.items())
    return f"<State> {number} <PdfClass> {number} {arcs} </State>"


def _entry(phones: Sequence[int], states: Sequence[dict[int, float]]) -> str:
    lines = ["<TopologyEntry> <ForPhones>", " ".join(map(str, phones)), "</ForPhones>"]
    lines += [_state(number, targets) for number, targets in enumerate(states)]
    return "\n".join([*lines, f"<State> {len(states)} </State> </TopologyEntry>"])


class Phones(Section):
    """A lexicon's phones, plus silence and spoken noise unless it has its own."""

    names: tuple[str, ...]
    positions: bool = False
    """Tell apart a phone at the start, inside and end of a word."""

    @cached_property
    def _own_quiet(self) -> dict[str, str]:
        return {name.lower(): name for name in self.names if name.lower() in SILENCE_NAMES}

    @property
    def silence(self) -> str:
        return self._own_quiet.get("sil", "SIL")

    @property
    def unknown(self) -> str:
        return self._own_quiet.get("spn", "SPN")

    @cached_property
    def _quiet(self) -> list[str]:
        return sorted({self.silence, self.unknown, *self._own_quiet.values()})

    @cached_property
    def _members(self) -> list[tuple[str, str]]:
        """Each phone's name and position mark, in the order of their numbers."""
        # ARPAbet's AH0, AH1 and AH2 are one vowel, which the tree may split by stress.
        speech = sorted(set(self.names) - set(self._quiet), key=lambda n: (self._base(n), n))
        marks = POSITIONS if self.positions else ("",)
        return [*product(self._quiet, [""]), *product(speech, marks)]

    @cached_property
    def _ids(self) -> dict[tuple[str, str], int]:
        return {member: number for number, member in enumerate(self._members, 1)}

    @staticmethod
    def _base(name: str) -> str:
        return re.sub(r"(?<=[^\W\d])\d$", "", name)

    def __len__(self) -> int:
        return len(self._members)

    def name(self, number: int) -> str:
        """A phone's name as the lexicon has it, without a position mark."""
        return self._members[number - 1][0]

    def symbols(self) -> list[str]:
        """The lines of Kaldi's `phones.txt`, in order."""
        return ["<eps>", *map("".join, self._members)]

    @property
    def silence_ids(self) -> list[int]:
        return list(range(1, len(self._quiet) + 1))

    @property
    def silence_list(self) -> str:
        """The silence phones' ids with colons between, as Kaldi's programs take them."""
        return ":".join(map(str, self.silence_ids))

    def spell(self, way: Sequence[str], opens: bool = True, closes: bool = True) -> tuple[int, ...]:
        """A word's phones as numbers, or those of a part that does not open or close it."""
        marks = ["_B" if opens else "_I", *["_I"] * (len(way) - 1)]
        if closes:
            marks[-1] = "_S" if marks[-1] == "_B" else "_E"
        return tuple(
            self._ids.get((name, mark)) or self._ids[name, ""]
            for name, mark in zip(way, marks, strict=True)
        )

    def families(self) -> list[list[int]]:
        """Phones that share their monophone states and the root of a tree."""
        runs = groupby(self._members, key=lambda member: self._base(member[0]))
        return [[self._ids[member] for member in members] for _, members in runs]

    def questions(self) -> list[list[int]]:
        """What a tree may ask beyond the clustered families: silence, position and stress."""
        groups: dict[tuple[str, str], list[int]] = {}
        for name, mark in self._members[len(self._quiet) :]:
            for trait in (("position", mark), ("stress", name.removeprefix(self._base(name)))):
                groups.setdefault(trait, []).append(self._ids[name, mark])
        return [self.silence_ids, *groups.values()]

    def topology(self) -> str:
        """Kaldi's HMM topology: three states in a row for speech, and five for silence."""
        speech = [{n: 0.75, n + 1: 0.25} for n in range(3)]
        roaming = dict.fromkeys(range(1, 5), 0.25)
        quiet = [dict.fromkeys(range(4), 0.25), roaming, roaming, roaming, {4: 0.75, 5: 0.25}]
        speech_ids = range(len(self._quiet) + 1, len(self) + 1)
        entries = [_entry(speech_ids, speech), _entry(self.silence_ids, quiet)]
        return "\n".join(["<Topology>", *entries, "</Topology>\n"])
