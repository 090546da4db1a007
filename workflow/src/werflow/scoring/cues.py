"""Reading a recording's timed text: subtitles, and the JSON of werflow, Whisper and their like."""

import html
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from werflow.common.errors import WerflowError
from werflow.scoring.entries import TextEntry, Texts
from werflow_runtime.segments import Span

SUBTITLE_ENDINGS = (".srt", ".vtt")
_CLOCK = r"(?:\d+:)?\d+:\d+(?:[.,]\d+)?"
# The form in brackets is what Whisper prints.
_TIMING = re.compile(rf"^[ \t]*\[?({_CLOCK})\s*-+>\s*({_CLOCK})(?:\]|.*)", re.M)
_VTT_BLOCK = re.compile(r"(?<=\n\n)(?:NOTE|STYLE|REGION)\b.*?(?:\n\s*\n|\Z)", re.S)
_SRT_NUMBER = re.compile(r"\n[ \t]*\d+\s*\Z")
_VTT_NAME = re.compile(r"\n\s*\n.*\n\Z")
_STYLING = re.compile(
    r"<rt>.*?</rt>|</?(?:[ibusc]|v|font|lang|ruby)(?:[ .][^<>]*)?>|<[\d:.]+>|\{\\[^{}]*\}", re.I
)
_DIALOGUE_DASH = re.compile(r"^\s*(?:[-–—](?!\d)|>>)\s*")
_NAMING_KEYS = re.compile(r"id|utt|path|file|audio|wav|key", re.I)


def _seconds(clock: str) -> float:
    parts = map(float, reversed(clock.replace(",", ".").split(":")))
    return sum(part * 60**power for power, part in enumerate(parts))


def read_subtitles(path: Path, text: str, name: str) -> Texts | None:
    """The cues of SRT or WebVTT, without their styling. None if the text has no cue's times."""
    is_vtt = text.lstrip().startswith("WEBVTT")
    _, *parts = _TIMING.split(_VTT_BLOCK.sub("", text) if is_vtt else text)
    if not (parts or is_vtt):
        return None
    rolls_up, shown, entries = "<c>" in text, "", []  # as YouTube's captions repeat each line
    bodies = [(_VTT_NAME if is_vtt else _SRT_NUMBER).sub("", body) for body in parts[2:-1:3]]
    for start, end, body in zip(parts[::3], parts[1::3], bodies + parts[-1:], strict=True):
        if "-->" in body:
            raise WerflowError(f"{path}: the subtitle after that at {start} has faulty times.")
        lines = []
        for line in _STYLING.sub("", body).splitlines():
            line = _DIALOGUE_DASH.sub("", html.unescape(line)).strip()
            lines += [] if rolls_up and line == shown else [line]
            shown = line or shown
        entries.append(
            TextEntry(str(path), " ".join(lines), name, "", (_seconds(start), _seconds(end)))
        )
    return Texts(path, entries or [TextEntry(str(path), "", name)], unnamed=True)


def _span(timed: dict[str, Any]) -> Span:
    return float(timed["start"]), float(timed["end"])


def _werflow_entries(place: str, record: dict[str, Any], has_times: bool) -> Iterator[TextEntry]:
    """An utterance of `transcribe --format json` or, if it may hold several, its timed words."""
    words, recording = record["words"], record["recording"]
    if has_times and words:
        for word in words:
            yield TextEntry(place, word["text"], recording, "", _span(word))
    else:
        text = " ".join(word["text"] for word in words) or record["text"]
        yield TextEntry(place, text, recording, record["id"])


def _whisper_entries(place: str, record: dict[str, Any], name: str) -> Iterator[TextEntry]:
    """The segments of Whisper, WhisperX or whisper.cpp, or else the whole text."""
    if segments := record.get("segments"):
        for segment in segments:
            yield TextEntry(place, segment["text"], name, "", _span(segment))
    elif isinstance(segments := record.get("transcription"), list):
        for segment in segments:
            span = segment["offsets"]["from"] / 1000, segment["offsets"]["to"] / 1000
            yield TextEntry(place, segment["text"], name, "", span)
    else:
        yield TextEntry(place, record["text"], name)


def _objects(text: str) -> list[dict[str, Any]]:
    """The one JSON object that a text is, or one for each line. Empty for any other text."""
    for parts in ([text], filter(str.strip, text.split("\n"))):
        with suppress(ValueError, RecursionError):
            values = list(map(json.loads, parts))
            return values if all(isinstance(value, dict) for value in values) else []
    return []


def read_json_output(path: Path, text: str, name: str) -> Texts | None:
    """What a recogniser wrote as JSON. None for a manifest, which names its audio or its ids."""
    records, place = _objects(text), str(path)
    try:
        if records and records[0].keys() >= {"id", "recording", "segments", "words"}:
            whole = all(record["id"] == record["recording"] for record in records)
            entries = [e for record in records for e in _werflow_entries(place, record, whole)]
            return Texts(path, entries)
        if len(records) != 1 or not records[0].keys() & {"text", "segments", "transcription"}:
            return None
        if "segments" not in records[0] and any(map(_NAMING_KEYS.search, records[0])):
            return None
        entries = list(_whisper_entries(place, records[0], name))
        entries = [entry._replace(text=entry.text.strip()) for entry in entries]
    except (LookupError, TypeError, ValueError, AttributeError):
        raise WerflowError(
            f"{path}: expected the JSON of `werflow transcribe` or of Whisper, in which each "
            "segment has a start, an end and a text."
        ) from None
    return Texts(path, entries or [TextEntry(place, "", name)], unnamed=True)
