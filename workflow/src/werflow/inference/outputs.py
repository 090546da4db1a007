"""Transcripts as files, one for each recording and format."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from werflow.common.errors import WerflowError
from werflow.common.files import write_text
from werflow.corpus.audio import AUDIO_ENDINGS
from werflow.decoding.textgrid import Interval, file_stem, speaker_tiers, write_textgrid
from werflow_runtime import subtitles
from werflow_runtime.scripts import join_words
from werflow_runtime.segments import Word
from werflow_runtime.transcript import Transcript

ENDINGS = {"text": "txt", "textgrid": "TextGrid"}

Recording = Sequence[Transcript]
"""Its one transcript, or its segments' in order of time."""


def _cues(recording: Recording) -> list[subtitles.Cue]:
    return sorted(cue for each in recording for cue in subtitles.cues(each.words or ()))


def _running(text: str) -> str:
    """Words, or a cue's lines, as one line of running text."""
    return join_words(text.split())


def _json(recording: Recording) -> str:
    words = [word for each in recording for word in each.words or ()]
    value = {
        "id": recording[0].id if len(recording) == 1 else recording[0].recording,
        "recording": recording[0].recording,
        "text": _running(" ".join(each.text for each in recording)),
        "segments": [cue._asdict() | {"text": _running(cue.text)} for cue in _cues(recording)],
        "words": list(map(asdict, words)),
    }
    return json.dumps(value, ensure_ascii=False) + "\n"


WRITERS: dict[str, Callable[[Recording], str]] = {
    "text": lambda recording: "".join(f"{_running(each.text)}\n" for each in recording),
    "ctm": lambda recording: "".join(each.ctm() for each in recording),
    "srt": lambda recording: subtitles.srt(_cues(recording)),
    "vtt": lambda recording: subtitles.vtt(_cues(recording)),
    "json": _json,
}


def printed(transcript: Transcript, form: str) -> str:
    return transcript.line() if form == "text" else WRITERS[form]([transcript])


def _write_textgrid(recording: Recording, path: Path) -> None:
    def tiers(words: Sequence[Word]) -> dict[str, list[Interval]]:
        cues = [Interval(a, b, _running(text)) for a, b, text in subtitles.cues(words)]
        return {"text": cues, "words": [Interval(w.start, w.end, w.text) for w in words]}

    last = max((word.end for each in recording for word in each.words or ()), default=1.0)
    turns = ((each.speaker, tiers(each.words or ())) for each in recording)
    write_textgrid(path, speaker_tiers(turns), recording[0].recording_seconds or last)


def make_folder(folder: Path) -> None:
    """Before the work, so that a bad path loses none."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise WerflowError(f"{folder}: cannot be made a folder ({error.strerror}).") from None
    if not os.access(folder, os.W_OK | os.X_OK):
        raise WerflowError(f"{folder}: cannot be written to. Give another --out.")


def protect_transcripts(folder: Path, ending: str) -> None:
    """A .txt or TextGrid file beside its recording is likely to be somebody's work."""
    files = sorted(folder.iterdir())
    recordings = {file.stem for file in files if file.suffix.lower() in AUDIO_ENDINGS}
    for file in (f for f in files if f.suffix == f".{ending}" and f.stem in recordings):
        raise WerflowError(
            f"{file}: a transcript beside its audio is never replaced. Give another --out."
        )


def _recordings(transcripts: Iterable[Transcript]) -> Iterator[Recording]:
    """A whole recording comes at once. Segments may come in any order, so they wait."""
    segments: dict[str, list[Transcript]] = {}
    for each in transcripts:
        if each.recording == each.id and each.id not in segments:
            yield [each]
        segments.setdefault(each.recording, []).append(each)
    for name, own in segments.items():
        if [each.id for each in own] != [name]:
            yield sorted(own, key=lambda each: each.words[0].start if each.words else 0)


def write_files(transcripts: Iterable[Transcript], formats: Sequence[str], folder: Path) -> None:
    make_folder(folder)
    for form in ENDINGS.keys() & formats:
        protect_transcripts(folder, ENDINGS[form])
    for recording in _recordings(transcripts):
        for form in formats:
            path = folder / f"{file_stem(recording[0].recording)}.{ENDINGS.get(form, form)}"
            if form == "textgrid":
                _write_textgrid(recording, path)
            else:
                write_text(path, WRITERS[form](recording))
