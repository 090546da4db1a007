"""The file beside a recording that says what is spoken in it: text, labels or a TextGrid."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from werflow.common.files import read_lines
from werflow.corpus.text import single_spaced
from werflow.corpus.textgrids import read_textgrid
from werflow.corpus.tiers import Tier, interval, turns
from werflow_runtime.segments import Segment

TRANSCRIPT_ENDINGS = (".lab", ".txt", ".textgrid")  # the first that is there counts
_TIMED = re.compile(r"\s*([0-9]+(?:[.,][0-9]+)?)(\s+)([0-9]+(?:[.,][0-9]+)?)\s+(.*)")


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
    text = single_spaced(" ".join(line for _, line in lines))
    return [replace(recording, text=text, place=f"{path}:1")]


def read_transcript(recording: Segment, path: Path, patterns: Sequence[str] = ()) -> list[Segment]:
    """The recording with its text, or its turns in the tiers that match `patterns`."""
    if path.suffix.lower() == ".textgrid":
        return turns(recording, read_textgrid(path), patterns, path)
    return _read_plain(recording, path)
