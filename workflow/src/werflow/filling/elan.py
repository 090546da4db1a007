"""Adding to an ELAN file. What is not added to stays as it is, whether werflow knows it or not."""

import math
import mimetypes
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from heapq import merge
from itertools import accumulate, count
from pathlib import Path
from typing import Self
from xml.etree.ElementTree import Element, SubElement, fromstring, indent, tostring

from werflow.common.files import nfc
from werflow.corpus.drafts import ADDED, DOUBT_TIER, MARK_TIER, UNCHECKED
from werflow.corpus.eaf import linked_file, media_links, parse_eaf, url_path
from werflow.corpus.eaf_tiers import ElanFile, TimedAnnotations, annotation_id
from werflow_runtime.segments import Span, Word

# In the schema's order, from the first that every file has to the last that is added to.
_SECTIONS = ("TIME_ORDER", "TIER", "LINGUISTIC_TYPE", "LOCALE", "LANGUAGE", "CONSTRAINT")
_ASSOCIATION, _INCLUSION = "Symbolic_Association", "Included_In"
_TYPES = {None: f"{ADDED}turn", _ASSOCIATION: f"{ADDED}note", _INCLUSION: f"{ADDED}part"}
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_BLANK = """<file><ANNOTATION_DOCUMENT AUTHOR="" FORMAT="3.0" VERSION="3.0">
<HEADER MEDIA_FILE="" TIME_UNITS="milliseconds"/><TIME_ORDER/></ANNOTATION_DOCUMENT></file>"""


def _set_value(annotation: Element, text: str) -> None:
    value = annotation.find("ANNOTATION_VALUE")
    (SubElement(annotation, "ANNOTATION_VALUE") if value is None else value).text = text


def _free_numbers(prefix: str, ids: Iterable[str]) -> Iterator[int]:
    """The numbers above the highest in any id such as `a12`, whose prefix is `a`."""
    matches = (re.fullmatch(f"{prefix}([0-9]{{1,18}})", key) for key in ids)
    return count(1 + max((int(match[1]) for match in matches if match), default=0))


def _relative_url(target: Path, folder: Path) -> str:
    path = os.path.relpath(target.parent.resolve() / target.name, folder.resolve())
    return path if path.startswith("../") else f"./{path}"


class ElanEditor(ElanFile):
    """An ELAN file in memory, whose turns can be filled, and to which tiers can be added."""

    def __init__(self, file: Element, path: Path) -> None:
        super().__init__(file, path)
        self.origin = self.media.origin / 1000
        """The time in the recording that the editor shows as 0."""
        self.extent = max(self.origin, 0), math.inf
        """The part of the recording that can be annotated."""
        self._header = self.root.findall("HEADER")[0]
        last_used = self._header.findtext("PROPERTY[@NAME='lastUsedAnnotationId']", "").strip()
        taken = [*self.ids, *self.slots, f"a{last_used}"]
        self._annotation_numbers = _free_numbers("a", taken)
        self._slot_numbers = _free_numbers("ts", taken)
        self._last_number = 0
        self._new_slots: list[Element] = []
        self._changed_tiers: set[str] = set()
        self._names = {nfc(name): name for name in self.elements}
        self._turns = {(n, self.span(g)): g for n, groups in self.timed.items() for g in groups}

    @classmethod
    def open(cls, path: Path) -> Self:
        return cls(parse_eaf(path), path)

    @classmethod
    def blank(cls, path: Path, audio: Path | None) -> Self:
        """A new file with no tiers, which links `audio`."""
        root = (file := fromstring(_BLANK))[0]
        root.set("DATE", datetime.now(UTC).isoformat(timespec="seconds"))
        root.set("xmlns:xsi", "http://www.w3.org/2001/XMLSchema-instance")
        root.set("xsi:noNamespaceSchemaLocation", "http://www.mpi.nl/tools/elan/EAFv3.0.xsd")
        if audio:
            kind = mimetypes.guess_type(audio.name)[0] or "audio/*"
            urls = {"MEDIA_URL": audio.absolute().as_uri()}
            urls["RELATIVE_MEDIA_URL"] = _relative_url(audio, path.parent)
            SubElement(root[0], "MEDIA_DESCRIPTOR", urls, MIME_TYPE=kind)
        return cls(file, path)

    def _insert(self, tag: str, **attributes: str) -> Element:
        """A new child of the root, after the others of its kind."""
        earlier = _SECTIONS[: _SECTIONS.index(tag) + 1]
        position = max(n for n, child in enumerate(self.root, 1) if child.tag in earlier)
        self.root.insert(position, element := Element(tag, attributes))
        return element

    def _declared_type(self, constraint: str | None) -> str:
        """The name of werflow's linguistic type with this constraint, which is added if need be."""
        if (name := _TYPES[constraint]) not in self.types:
            timed = "false" if constraint == _ASSOCIATION else "true"
            self.types[name] = self._insert(
                "LINGUISTIC_TYPE", LINGUISTIC_TYPE_ID=name, TIME_ALIGNABLE=timed
            )
            if constraint:
                self.types[name].set("CONSTRAINTS", constraint)
                if self.root.find(f"CONSTRAINT[@STEREOTYPE='{constraint}']") is None:
                    self._insert("CONSTRAINT", STEREOTYPE=constraint, DESCRIPTION=constraint)
        return name

    def _add_tier(self, name: str, parent: str | None = None, constraint: str | None = None) -> str:
        """Add an empty tier, and return its name, which gets a number if it is taken."""
        names = (f"{name} ({number})" if number > 1 else name for number in count(1))
        name = next(free for free in names if free not in self.elements)
        kind = self._declared_type(constraint)
        self.elements[name] = self._insert("TIER", TIER_ID=name, LINGUISTIC_TYPE_REF=kind)
        if parent is not None:
            self.elements[name].set("PARENT_REF", parent)
        self._names[nfc(name)] = name
        return name

    def _annotate(self, tier: str, tag: str, text: str, **attributes: str) -> Element:
        self._last_number = next(self._annotation_numbers)
        self._changed_tiers.add(tier)
        attributes = {"ANNOTATION_ID": f"a{self._last_number}"} | attributes
        annotation = SubElement(SubElement(self.elements[tier], "ANNOTATION"), tag, attributes)
        _set_value(annotation, text)
        return annotation

    def _annotate_times(self, tier: str, start: int, end: int, text: str) -> Element:
        slots = {}
        for attribute, time in (("TIME_SLOT_REF1", start), ("TIME_SLOT_REF2", end)):
            slots[attribute] = key = f"ts{next(self._slot_numbers)}"
            self.slots[key] = time
            self._new_slots.append(Element("TIME_SLOT", TIME_SLOT_ID=key, TIME_VALUE=str(time)))
        return self._annotate(tier, "ALIGNABLE_ANNOTATION", text, **slots)

    def _note(self, prefix: str, tier: str, annotation: Element, text: str) -> None:
        """Set what werflow's tier with this prefix says beneath an annotation of `tier`."""
        beneath = (n for n in self.elements if n.startswith(prefix) and self.parent(n) == tier)
        if not (name := next(beneath, "")):
            if not text:
                return
            name = self._add_tier(prefix + tier, tier, _ASSOCIATION)
        target = annotation_id(annotation)
        notes = self.elements[name].iter("REF_ANNOTATION")
        if (
            note := next((n for n in notes if n.get("ANNOTATION_REF") == target), None)
        ) is not None:
            _set_value(note, text)
        elif text:
            self._annotate(name, "REF_ANNOTATION", text, ANNOTATION_REF=target)

    def _clock(self, seconds: float) -> int:
        """A time in the recording as ELAN counts it."""
        return max(round(seconds * 1000) - self.media.origin, 0)

    def add_turn(self, tier: str, span: Span, participant: str = "") -> None:
        """Add an empty turn to an independent tier, which is added too if it is not there."""
        if tier not in self._names:
            self._add_tier(tier)
            if participant:
                self.elements[tier].set("PARTICIPANT", participant)
        start, end = map(self._clock, span)
        annotation = self._annotate_times(self._names[tier], start, end, "")
        self._turns[self._names[tier], span] = TimedAnnotations(start, end, [annotation])

    def fill(self, tier: str, span: Span, text: str, doubt: str) -> None:
        """Give the turn with this span a draft, its mark, and a note of what is doubtful in it."""
        turn = self._turns[tier := self._names[tier], span]
        if turn.annotations:
            _set_value(annotation := turn.annotations[0], text)
        else:
            target = annotation_id(turn.parents[0])
            annotation = self._annotate(tier, "REF_ANNOTATION", text, ANNOTATION_REF=target)
        for further in turn.annotations[1:]:  # a draft that was divided
            _set_value(further, "")
        self._note(MARK_TIER, tier, annotation, f"{UNCHECKED} {text}")
        self._note(DOUBT_TIER, tier, annotation, doubt)

    def add_parts(self, unit: str, tier: str, turns: Iterable[tuple[Span, Sequence[Word]]]) -> None:
        """Add a tier of the words or phones of `tier`'s turns, beneath the tier that times them."""
        parent = tier = self._names[tier]
        while self.is_symbolic(parent):
            parent = str(self.parent(parent))
        name = self._add_tier(f"{ADDED}{unit}: {tier}", parent, _INCLUSION)
        for span, words in turns:
            reached, last = self._turns[tier, span][:2]
            for word in words:
                start, end = max(self._clock(word.start), reached), min(self._clock(word.end), last)
                if start < end:
                    self._annotate_times(name, start, reached := end, word.text)

    def _sort_by_time(self) -> None:
        """Put what was added among the rest by its time, which is how ELAN saves a file."""

        def time(slot: Element) -> int:
            return self.slots.get(slot.get("TIME_SLOT_ID", "")) or 0

        def merged(old: Sequence[Element], new: Sequence[Element]) -> Iterator[Element]:
            timed = zip(accumulate(map(time, old), max), old, strict=True)
            pairs = merge(timed, ((time(slot), slot) for slot in new), key=lambda pair: pair[0])
            return (slot for _, slot in pairs)

        order = self.root.findall("TIME_ORDER")[0]
        order[:] = list(merged(list(order), sorted(self._new_slots, key=time)))
        self._new_slots = []
        timed = ElanFile(self.file, self.path).timed
        for name in self._changed_tiers:
            ranks = {a: n for n, group in enumerate(timed[name]) for a in group.annotations}
            tier = self.elements[name]
            tier[:] = sorted(
                tier, key=lambda outer: max((ranks.get(a, 0) for a in outer), default=0)
            )

    def _relink(self, folder: Path) -> None:
        """Make the relative URLs lead from `folder` to the files that they stand for."""
        for link in self._header.iterfind("LINKED_FILE_DESCRIPTOR[@RELATIVE_LINK_URL]"):
            target = self.path.parent / url_path(link.attrib["RELATIVE_LINK_URL"])
            link.set("RELATIVE_LINK_URL", _relative_url(target, folder))
        for link in media_links(self.file):
            path = self.media.path if link is self.media.link else linked_file(link, self.path)
            if not path and (url := link.get("RELATIVE_MEDIA_URL")):
                path = self.path.parent / url_path(url)
            if path:
                link.set("RELATIVE_MEDIA_URL", _relative_url(path, folder))

    def text(self, destination: Path) -> str:
        """The whole file, with links that hold at `destination`. This ends the editing."""
        self._relink(destination.parent)
        if self._last_number:
            name = "lastUsedAnnotationId"
            if (last_used := self._header.find(f"PROPERTY[@NAME='{name}']")) is None:
                last_used = SubElement(self._header, "PROPERTY", NAME=name)
            last_used.text = str(self._last_number)
            self._sort_by_time()
            indent(self.root, "    ")
        xml = "\n".join(tostring(part, encoding="unicode") for part in self.file)
        xml = _NOT_XML.sub("\ufffd", xml).replace("\r", "&#13;")
        return f'<?xml version="1.0" encoding="UTF-8"?>\n{xml}\n'
