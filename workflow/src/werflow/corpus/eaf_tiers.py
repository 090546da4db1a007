"""The tiers of an ELAN file, each annotation timed by its slots or by its ancestors'."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element

import regex

from werflow.corpus.eaf import find_media, milliseconds, parse_eaf, refuse
from werflow.corpus.tier_roles import Tier
from werflow.corpus.tiers import interval
from werflow_runtime.segments import Segment, Span

_SUBDIVISIONS = ("Time_Subdivision", "Included_In", "Symbolic_Subdivision")
# What stands for a noise, or for speech that the transcriber could not make out.
_NO_WORD = regex.compile(r"(?i)\[[^\]]*\]|<[^>]*>|\{[^}]*\}|\(\([^)]*\)\)|\bx{3,}\b|[^\p{L}\p{N}]")


class TimedAnnotations(NamedTuple):
    """The annotations of a tier that share a start and an end: one, or a subdivision's several."""

    start: int
    """In milliseconds on ELAN's clock, as is `end`."""
    end: int
    annotations: list[Element]
    """Empty where a dependent tier has nothing beneath its parent's annotation."""
    parents: Sequence[Element] = ()
    """What they refer to, if they have no slots of their own."""


def annotation_id(annotation: Element) -> str:
    return annotation.get("ANNOTATION_ID", "")


def _in_sequence(siblings: list[Element]) -> list[Element]:
    """The parts of a symbolic subdivision, each after its `PREVIOUS_ANNOTATION`."""
    following = {sibling.get("PREVIOUS_ANNOTATION"): sibling for sibling in siblings}
    chain, previous = [], None
    while previous in following:
        chain.append(following.pop(previous))
        previous = annotation_id(chain[-1])
    return chain if len(chain) == len(siblings) else siblings


class ElanFile:
    """An ELAN file's XML, and the times of its annotations. A broken file raises."""

    def __init__(self, file: Element, path: Path) -> None:
        self.file, self.path, self.root = file, path, file.findall("ANNOTATION_DOCUMENT")[0]
        self.media = find_media(file, path)
        self.types = self._by_id(self.root.iterfind("LINGUISTIC_TYPE"), "LINGUISTIC_TYPE_ID")
        self.elements = self._by_id(self.root.iterfind("TIER"), "TIER_ID")
        """Each `TIER`, by name."""
        self.ids = set(self._by_id(self.root.iterfind("TIER/ANNOTATION/*"), "ANNOTATION_ID"))
        slots = self._by_id(self.root.iterfind("TIME_ORDER/TIME_SLOT"), "TIME_SLOT_ID")
        self.slots = {key: milliseconds(slot, "TIME_VALUE", path) for key, slot in slots.items()}
        self.timed: dict[str, list[TimedAnnotations]] = {}
        """By tier, in order of time."""
        for name in self._parents_first():
            timed = self._by_parent(name) if self.is_symbolic(name) else self._by_slots(name)
            self.timed[name] = sorted(timed, key=lambda group: (group.start, group.end))

    def _by_id(self, elements: Iterable[Element], key: str) -> dict[str, Element]:
        named: dict[str, Element] = {}
        for element in (element for element in elements if isinstance(element.tag, str)):
            if (name := element.get(key)) is None:
                refuse(self.path, f"one of its {element.tag} elements has no {key}.")
            if named.setdefault(name, element) is not element:
                refuse(self.path, f"the {key} {name!r} is used twice.")
        return named

    def parent(self, tier: str) -> str | None:
        return self.elements[tier].get("PARENT_REF")

    def _parents_first(self) -> list[str]:
        order = TopologicalSorter[str]()
        for name, tier in self.elements.items():
            if (parent := self.parent(name)) is not None and parent not in self.elements:
                refuse(self.path, f"the parent of tier {name!r}, {parent!r}, is not in the file.")
            if (kind := tier.get("LINGUISTIC_TYPE_REF")) not in self.types:
                refuse(self.path, f"the type of tier {name!r}, {kind!r}, is not in the file.")
            order.add(name, *([] if parent is None else [parent]))
        try:
            return list(order.static_order())
        except CycleError as error:
            cycle = " > ".join(map(repr, error.args[1]))
            refuse(self.path, f"its tiers are each other's parents, in a cycle: {cycle}.")

    def _type(self, tier: str) -> Element:
        return self.types[self.elements[tier].attrib["LINGUISTIC_TYPE_REF"]]

    def is_symbolic(self, tier: str) -> bool:
        """Whether a tier's annotations have no slots, and refer to those of its parent."""
        if self.elements[tier].find("ANNOTATION") is not None:
            return self.elements[tier].find("ANNOTATION/REF_ANNOTATION") is not None
        return self._type(tier).get("CONSTRAINTS", "").startswith("Symbolic")

    def _time(self, annotation: Element, attribute: str) -> int | None:
        if (slot := annotation.get(attribute, "")) not in self.slots:
            cause = f"has the time slot {slot!r}, which is not in the file"
            refuse(self.path, f"annotation {annotation_id(annotation)} {cause}.")
        return self.slots[slot]

    def _by_slots(self, tier: str) -> Iterator[TimedAnnotations]:
        """Annotations that meet at a slot with no time are one group, between the nearest times."""
        start, group = 0, list[Element]()
        for annotation in self.elements[tier].iterfind("ANNOTATION/ALIGNABLE_ANNOTATION"):
            if (time := self._time(annotation, "TIME_SLOT_REF1")) is not None:
                if group:
                    yield TimedAnnotations(start, time, group)
                start, group = time, []
            group.append(annotation)
            if (end := self._time(annotation, "TIME_SLOT_REF2")) is not None:
                if end < start:
                    cause = f"ends at {end} ms, before its start at {start} ms"
                    refuse(self.path, f"annotation {annotation_id(annotation)} {cause}.")
                yield TimedAnnotations(start, end, group)
                start, group = end, []
        if group:
            yield TimedAnnotations(start, max(time or 0 for time in self.slots.values()), group)

    def _by_parent(self, tier: str) -> Iterator[TimedAnnotations]:
        children: dict[str, list[Element]] = {}
        for child in self.elements[tier].iterfind("ANNOTATION/REF_ANNOTATION"):
            children.setdefault(child.get("ANNOTATION_REF", ""), []).append(child)
        for start, end, parents, _ in self.timed.get(self.parent(tier) or "", ()):
            siblings = (_in_sequence(children.pop(annotation_id(p), [])) for p in parents)
            if parents:
                yield TimedAnnotations(start, end, [a for some in siblings for a in some], parents)
        for target, (child, *_) in children.items():
            cause = f"refers to {target!r}, which is not on the parent of tier {tier!r}"
            refuse(self.path, f"annotation {annotation_id(child)} {cause}.")

    def span(self, group: TimedAnnotations) -> Span:
        """Their start and end in the recording."""
        start, end = (max(time + self.media.origin, 0) / 1000 for time in (group.start, group.end))
        return start, end

    def _interval(self, group: TimedAnnotations) -> Segment:
        values = (a.findtext("ANNOTATION_VALUE", "") for a in group.annotations)
        place = f"{self.path}:{annotation_id((group.annotations or group.parents)[0])}"
        turn = interval(" ".join(values), self.span(group), place)
        if turn.text and not _NO_WORD.sub("", turn.text):
            return replace(turn, text=None, written=turn.text, status="wordless")
        return turn if turn.text else replace(turn, text=None, status="empty")

    def _subdivides(self, tier: str) -> bool:
        """Whether a tier divides its parent's annotations. Converters may not declare that."""
        divided = (0 < len(group.parents) < len(group.annotations) for group in self.timed[tier])
        return self._type(tier).get("CONSTRAINTS") in _SUBDIVISIONS or any(divided)

    def tiers(self) -> list[Tier]:
        """The tiers in the file's order, with their empty turns, but none of no length."""
        return [
            Tier(
                name,
                [self._interval(g) for g in self.timed[name] if len(set(self.span(g))) == 2],
                participant=tier.get("PARTICIPANT", "").strip(),
                type=tier.attrib["LINGUISTIC_TYPE_REF"],
                parent=self.parent(name),
                subdivides=self._subdivides(name),
                has_vocabulary="CONTROLLED_VOCABULARY_REF" in self._type(name).attrib,
            )
            for name, tier in self.elements.items()
        ]


def read_eaf(path: Path) -> list[Tier]:
    return ElanFile(parse_eaf(path), path).tiers()
