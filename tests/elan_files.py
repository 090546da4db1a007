"""Writing small ELAN files, and filling files with made-up words in place of a model's."""

from itertools import count
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, parse, tostring

import numpy as np
import soundfile

from werflow.common.errors import Problems
from werflow.corpus.audio import measure_recordings
from werflow.corpus.inputs import read_inputs
from werflow.filling.filler import Filler
from werflow_runtime.segments import Word
from werflow_runtime.transcript import Transcript

RATE = 8000
SYMBOLIC = {"same": "Symbolic_Association", "parts": "Symbolic_Subdivision"}
CONSTRAINTS = SYMBOLIC | {"split": "Time_Subdivision", "within": "Included_In", "timed": None}


def silence(path, seconds=12):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.zeros(RATE * seconds), RATE, format="WAV")


def link(url, **attributes):
    kind = "audio/x-wav" if url.endswith(".wav") else "video/mp4"
    full = f"file:///C:/Users/ann/{Path(url).name}"
    return {"MEDIA_URL": full, "MIME_TYPE": kind, "RELATIVE_MEDIA_URL": url} | attributes


def tier(name, rows, kind="timed", parent=None, who=None, type=None):
    """A timed tier's rows are (start, end, text), in ms. A symbolic one has a row for each of its
    parent's annotations: a text, a list of parts, or None for no annotation."""
    attributes = {"TIER_ID": name, "LINGUISTIC_TYPE_REF": type or kind}
    attributes |= {key: x for key, x in {"PARENT_REF": parent, "PARTICIPANT": who}.items() if x}
    return attributes, kind, rows


def save_eaf(path, *tiers, media=None):
    path, numbers, ids = Path(path), count(1), {}
    root = Element("ANNOTATION_DOCUMENT", AUTHOR="", DATE="2020-01-01T00:00:00Z", VERSION="3.0")
    root.set("{http://www.w3.org/2001/XMLSchema-instance}noNamespaceSchemaLocation", "EAFv3.0.xsd")
    header, order = SubElement(root, "HEADER"), SubElement(root, "TIME_ORDER")
    for attributes in [link(f"./{path.stem}.wav")] if media is None else media:
        SubElement(header, "MEDIA_DESCRIPTOR", attributes)

    def slot(time):
        value = {} if time is None else {"TIME_VALUE": str(time)}
        SubElement(order, "TIME_SLOT", value, TIME_SLOT_ID=f"ts{len(order) + 1}")
        return f"ts{len(order)}"

    def annotate(element, tag, text, **attributes):
        ids[element.get("TIER_ID")].append(key := f"a{next(numbers)}")
        inner = SubElement(SubElement(element, "ANNOTATION"), tag, attributes, ANNOTATION_ID=key)
        SubElement(inner, "ANNOTATION_VALUE").text = text
        return {"PREVIOUS_ANNOTATION": key}

    for attributes, kind, rows in tiers:
        element, ids[attributes["TIER_ID"]] = SubElement(root, "TIER", attributes), []
        for start, end, text in () if kind in SYMBOLIC else rows:
            slots = {"TIME_SLOT_REF1": slot(start), "TIME_SLOT_REF2": slot(end)}
            annotate(element, "ALIGNABLE_ANNOTATION", text, **slots)
        parents = ids[attributes["PARENT_REF"]] if kind in SYMBOLIC else ()
        for parent, row in zip(parents, rows, strict=False):
            previous = {}
            for text in [row] if isinstance(row, str) else row or ():
                previous = annotate(
                    element, "REF_ANNOTATION", text, ANNOTATION_REF=parent, **previous
                )
    types = {attributes["LINGUISTIC_TYPE_REF"]: kind for attributes, kind, _ in tiers}
    for name, kind in reversed(types.items()):  # so that the first is often a symbolic one
        declared = SubElement(root, "LINGUISTIC_TYPE", LINGUISTIC_TYPE_ID=name)
        declared.set("TIME_ALIGNABLE", str(kind not in SYMBOLIC).lower())
        declared.attrib |= {"CONSTRAINTS": CONSTRAINTS[kind]} if CONSTRAINTS[kind] else {}
    for kind in sorted({*types.values()} - {"timed"}):
        SubElement(root, "CONSTRAINT", STEREOTYPE=CONSTRAINTS[kind], DESCRIPTION=kind)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(tostring(root, encoding="utf-8", xml_declaration=True))
    return path


def values(path):
    """The texts of each tier of an ELAN file."""
    return {
        tier.get("TIER_ID"): [value.text or "" for value in tier.iter("ANNOTATION_VALUE")]
        for tier in parse(path).iter("TIER")
    }


def retype(path, old, new):
    """Change the one annotation or label that says `old`, as a person would in an editor."""
    text = Path(path).read_text()
    opening, closing = "><" if str(path).endswith(".eaf") else '""'
    assert text.count(f"{opening}{old}{closing}") == 1
    Path(path).write_text(text.replace(f"{opening}{old}{closing}", f"{opening}{new}{closing}"))


def at_its_second(segment):
    """Made-up words, which name the second that the segment starts in."""
    return [Word(f"at{int(segment.start)}", segment.start + 0.1, segment.end - 0.1)]


def fill(*inputs, out="out", form="eaf", tiers=(), recognise=at_its_second, force=False):
    """As `werflow transcribe --format FORM`, with `recognise` for a model."""
    paths, problems = list(map(Path, inputs)), Problems()
    filler, sets = Filler(paths, [form], tiers, Path(out), force), []
    for given in read_inputs(paths, problems, tiers=tiers):
        assert not list(measure_recordings(given.segments))
        sets.append(given.segments)
    problems.raise_errors()
    segments = [segment for some in sets for segment in filler.plan(some)]
    list(filler.filled(Transcript.of(s, recognise(s), times=True) for s in segments))
    return filler.summary()
