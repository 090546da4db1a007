"""The file beside a recording that says what is spoken in it: text, labels or tiers."""

import re
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from werflow.common.files import read_lines
from werflow.corpus.eaf import is_eaf
from werflow.corpus.eaf_tiers import read_eaf
from werflow.corpus.text import single_spaced
from werflow.corpus.textgrids import read_textgrid
from werflow.corpus.tier_roles import Tier
from werflow.corpus.tiers import interval, turns
from werflow_runtime.segments import Segment

TRANSCRIPT_ENDINGS = (".eaf", ".lab", ".txt", ".textgrid")  # the first that is there counts
_TIMED = re.compile(r"\s*([0-9]+(?:[.,][0-9]+)?)(\s+)([0-9]+(?:[.,][0-9]+)?)\s+(.*)")
_CLOCK = r"[0-9]{1,2}(?::[0-9]{2}){1,2}(?:[.,-][0-9]+)?"
_STAMP = re.compile(rf"[(\[#]{_CLOCK}[)\]#]|^\s*{_CLOCK}(?=\s*$|\s+\S+:\s)")
_LABEL = re.compile(r"\s*((?:[\w.]+ )?[\w.]+)\s*:(?:\s|$)")


def _spoken(lines: list[str]) -> list[str]:
    """An interview's lines without its time stamps, and without the speakers' names that open them.

    It is an interview if names open a third of its lines, and one of them more than once.

    >>> _spoken(["Ann: Hi [01:23]", "Bo Li: At 10:30?", "Ann: Yes."])
    ['Hi ', 'At 10:30?', 'Yes.']
    >>> _spoken(["Note: one.", "Two.", "Three."])
    ['Note: one.', 'Two.', 'Three.']
    """
    lines = [_STAMP.sub("", line) for line in lines]
    labels = [_LABEL.match(line) for line in lines]
    names = Counter(label[1] for label in labels if label and not label[1].islower())
    if max(names.values(), default=0) < 2 or 3 * names.total() < len(lines):
        return lines
    pairs = zip(lines, labels, strict=True)
    return [line[label.end() :] if label and label[1] in names else line for line, label in pairs]


def _read_plain(recording: Segment, path: Path) -> list[Segment]:
    """The segments of a text file. Audacity's labels are turns; HTK's and TIMIT's times go."""
    lines = [(n, line) for n, line in read_lines(path) if line.strip() and line[:2] != "\\\t"]
    timed = [(n, match) for n, line in lines if (match := _TIMED.fullmatch(line))]
    if timed and len(timed) == len(lines):
        if all(match[2] == "\t" and not match[1].isdigit() for _, match in timed):
            seconds = {x: float(x.replace(",", ".")) for _, m in timed for x in (m[1], m[3])}
            labels = [
                interval(match[4], (seconds[match[1]], seconds[match[3]]), f"{path}:{number}")
                for number, match in timed
                if match[4].strip() and seconds[match[1]] < seconds[match[3]]
            ]
            return turns(recording, [Tier("", labels)], (), path)
        if timed[-1][1][3].isdigit() and int(timed[-1][1][3]) > 9999 and timed[0][1][1] == "0":
            lines = [(n, match[4]) for n, match in timed]
    text = single_spaced(" ".join(_spoken([line for _, line in lines])))
    return [replace(recording, text=text, place=f"{path}:1")]


def has_tiers(path: str | Path) -> bool:
    """Whether this is the name of a TextGrid or of an ELAN file."""
    return str(path).lower().endswith((".textgrid", ".eaf"))


def annotation_file(segment: Segment) -> Path | None:
    """The TextGrid or ELAN file that a segment was read from, if it was."""
    path = segment.place.rpartition(":")[0]
    return Path(path) if has_tiers(path) else None


def warn_of_marked_turns(segments: Sequence[Segment]) -> None:
    """Warn if the segments to decode are only an annotation's turns, and not whole recordings."""
    if files := [*filter(None, {annotation_file(s): None for s in segments if s.span})]:
        print(
            f"Warning: in {len(files)} recordings, only the turns that are marked beside them are "
            f"read, as in {files[0]}. For all of their speech, add `--tiers none`.",
            file=sys.stderr,
        )


def is_from_elan(segment: Segment) -> bool:
    return is_eaf(segment.place.rpartition(":")[0])


def read_tiers(path: Path) -> list[Tier]:
    return read_eaf(path) if is_eaf(path) else read_textgrid(path)


def read_transcript(recording: Segment, path: Path, patterns: Sequence[str] = ()) -> list[Segment]:
    """The recording with its text, or its turns in the tiers that match `patterns`."""
    if not has_tiers(path):
        return _read_plain(recording, path)
    return turns(recording, read_tiers(path), patterns, path)
