"""Transcripts as files, one for each recording and format."""

import json
import zlib
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from urllib.parse import quote

from werflow_runtime import subtitles
from werflow_runtime.files import OutputFolder
from werflow_runtime.scripts import join_words
from werflow_runtime.segments import Word
from werflow_runtime.textgrid import Tiers, Turn, speaker_tiers, textgrid
from werflow_runtime.transcript import Transcript

ENDINGS = {"text": "txt", "textgrid": "TextGrid"}  # other formats end in their own names
LONGEST_STEM = 220  # bytes

RecordingTranscripts = Sequence[Transcript]
"""A recording's one transcript, or its segments' in order of time."""


def file_name(recording: str, form: str) -> str:
    """A name that stays in its folder, fits the file system, and is no other recording's.

    >>> file_name("día 1/a", "textgrid")
    'día 1%2Fa.TextGrid'
    """
    stem = "".join(quote(c, safe="") if c in "%/\0" else c for c in recording)
    if len(encoded := stem.encode()) > LONGEST_STEM:
        stem = f"{encoded[:LONGEST_STEM].decode(errors='ignore')}%{zlib.crc32(encoded):08x}"
    return f"{stem}.{ENDINGS.get(form, form)}"


def _words(transcripts: RecordingTranscripts) -> list[Word]:
    return [word for transcript in transcripts for word in transcript.words or ()]


def _cues(transcripts: RecordingTranscripts) -> list[subtitles.Cue]:
    return sorted(cue for part in transcripts for cue in subtitles.cues(part.words or ()))


def _running(text: str) -> str:
    """Words, or a cue's lines, as one line of running text."""
    return join_words(text.split())


def _json(transcripts: RecordingTranscripts) -> str:
    first = transcripts[0]
    value = {
        "id": first.id if len(transcripts) == 1 else first.recording,
        "recording": first.recording,
        "text": _running(" ".join(part.text for part in transcripts)),
        "segments": [cue._asdict() | {"text": _running(cue.text)} for cue in _cues(transcripts)],
        "words": list(map(asdict, _words(transcripts))),
    }
    return json.dumps(value, ensure_ascii=False) + "\n"


def _ctm(transcripts: RecordingTranscripts) -> str:
    """The lines by channel, and then by time, as sclite wants a system's output."""
    return "".join(part.ctm() for part in sorted(transcripts, key=lambda part: part.channel))


def _textgrid(transcripts: RecordingTranscripts) -> str:
    def tiers(words: Sequence[Word]) -> Tiers:
        cues = [Word(_running(c.text), c.start, c.end) for c in subtitles.cues(words)]
        return {"text": cues, "words": words}

    last_end = max((word.end for word in _words(transcripts)), default=1.0)
    turns = [Turn(t.tier, t.speaker, t.channel, tiers(t.words or ())) for t in transcripts]
    return textgrid(speaker_tiers(turns), transcripts[0].recording_seconds or last_end)


WRITERS: dict[str, Callable[[RecordingTranscripts], str]] = {
    "text": lambda transcripts: "".join(f"{_running(part.text)}\n" for part in transcripts),
    "ctm": _ctm,
    "srt": lambda transcripts: subtitles.srt(_cues(transcripts)),
    "vtt": lambda transcripts: subtitles.vtt(_cues(transcripts)),
    "json": _json,
    "textgrid": _textgrid,
}


def printed(transcript: Transcript, form: str) -> str:
    """A transcript as it goes to standard output, where a line of text starts with its id."""
    return transcript.line() if form == "text" else WRITERS[form]([transcript])


def _by_recording(transcripts: Iterable[Transcript]) -> Iterator[RecordingTranscripts]:
    """Each recording's transcripts. Segments may come in any order, so theirs wait for the end."""
    recordings: dict[str, list[Transcript]] = {}
    for transcript in transcripts:
        if transcript.recording == transcript.id and transcript.id not in recordings:
            yield [transcript]
        recordings.setdefault(transcript.recording, []).append(transcript)
    for name, parts in recordings.items():
        if [part.id for part in parts] != [name]:
            yield sorted(parts, key=lambda part: part.words[0].start if part.words else 0)


def write_files(
    transcripts: Iterable[Transcript],
    formats: Sequence[str],
    folder: Path,
    recordings: Mapping[str, str | None] | None = None,
    force: bool = False,
    skipped: Container[str] = (),
) -> None:
    """Write each recording's files as its transcripts come. Only `force` replaces edited ones.

    `recordings` has the audio for each id to come. Their files are checked before any work.
    `skipped` has the names of files that something else writes.
    """
    output = OutputFolder(folder, "transcribe", force)
    audio = recordings or {}

    def files(recording: str) -> dict[str, str]:
        names = {file_name(recording, form): form for form in formats}
        return {name: form for name, form in names.items() if name not in skipped}

    output.reserve({name: audio[recording] for recording in audio for name in files(recording)})
    for parts in _by_recording(transcripts):
        output.write({name: WRITERS[f](parts) for name, f in files(parts[0].recording).items()})
