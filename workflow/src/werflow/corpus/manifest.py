"""Manifests: a row for each utterance."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from werflow.common.errors import Problems
from werflow.corpus.audio import AUDIO_ENDINGS, is_command, on_channel
from werflow.corpus.sheets import Row, read_rows
from werflow.corpus.spans import read_spans
from werflow.corpus.text import MISSING_TEXT, single_spaced
from werflow_runtime.segments import Segment, Span

_DATA_ROOT = re.compile(r"^(\$\w+|\$?\{\w+\})/")  # SpeechBrain's placeholder
_CHANNELS = {"A": 0, "B": 1} | {str(number): number for number in range(64)}


def _find(audio: str, folders: list[str]) -> str:
    for folder in folders:
        if os.path.exists(candidate := os.path.join(folder, audio)):
            return candidate
    plain = _DATA_ROOT.sub("", audio.replace("\\", "/"))
    if os.path.exists(audio):
        return audio
    if plain != audio:
        return _find(plain, folders)
    endings = () if audio.lower().endswith(AUDIO_ENDINGS) else AUDIO_ENDINGS
    completed = (os.path.join(folder, audio + ending) for folder in folders for ending in endings)
    return next(filter(os.path.exists, completed), audio)


def as_id(text: str) -> str:
    return single_spaced(text).replace(" ", "_")


def ids_for(paths: list[str]) -> list[str]:
    """File names without their endings, or whole paths where those would collide."""
    stems = [as_id(Path(path).stem) for path in paths]
    taken = Counter(stems)
    return [
        stem if taken[stem] == 1 else as_id(path.replace("/", " "))
        for stem, path in zip(stems, paths, strict=True)
    ]


def _located(
    path: Path, problems: Problems, base: str | None, given: Sequence[tuple[str, Row]]
) -> tuple[list[tuple[str, Row]], list[str]]:
    """The rows that name a file, with paths that can be opened, and an id for each row's file."""
    rows = []
    for place, row in given:
        if row["path"].lower() in ("total", "totals", "sum") and not row.get("text"):
            continue  # a spreadsheet's last row
        if row["path"] and not is_command(row["path"]):
            rows.append((place, row))
        else:
            problems.error(f"{place}: expected the path of an audio file.", f"{path} paths")
    written = list(dict.fromkeys(row["path"] for _, row in rows))
    names = dict(zip(written, ids_for([x.replace("\\", "/") for x in written]), strict=True))
    # Manifests name audio from their own folder, from its `clips`, or from the working folder.
    folders = [str(path.parent), str(path.parent / "clips"), *filter(None, [base])]
    located = {audio: _find(audio, folders) for audio in written}
    ids = [names[row["path"]] for _, row in rows]
    for _, row in rows:
        row["path"] = located[row["path"]]
    return rows, ids


def _utterance(place: str, row: Row, recording: str, span: Span | None, shared: bool) -> Segment:
    """A row's utterance. `shared` says that other rows have the same recording."""
    # Without times, a column of this name is more likely a broadcaster's.
    channel = _CHANNELS.get(row.get("channel", "")) if span else None
    if not (key := as_id(row.get("id", ""))):
        key = recording
        if span and shared:
            key += f"{'' if channel is None else f'-{channel}'}-{round(span[0] * 1000):08}"
    text = single_spaced(row["text"]) if "text" in row else None
    speaker = as_id(row.get("speaker", "")) or key
    audio = on_channel(row["path"], channel)
    whole, subset = recording if span else None, row.get("subset", "")
    return Segment(key, speaker, text, audio, span, place, whole, subset=subset)


def read_manifest(
    path: Path, problems: Problems, base: str | None = None, rows: Sequence[tuple[str, Row]] = ()
) -> list[Segment]:
    """A segment for each row. `rows` are the file's, if the caller has read them already."""
    rows, recordings = _located(path, problems, base, rows or read_rows(path, problems))
    uses, spans = Counter(recordings), read_spans(rows, problems)
    utterances: dict[str, Segment] = {}
    for (place, row), recording, span in zip(rows, recordings, spans, strict=True):
        utterance = _utterance(place, row, recording, span, uses[recording] > 1)
        if (first := utterances.setdefault(utterance.id, utterance)) is not utterance:
            problems.error(
                f"{place}: {first.id!r} is already at {first.place}. Keep one.",
                f"{path} duplicates",
            )
    if any(u.text is not None for u in utterances.values()):
        for u in (u for u in utterances.values() if u.text is None):
            problems.error(
                f"{u.place}: {u.id!r} has no text, as others do. Add it.", MISSING_TEXT, u.id
            )
    return list(utterances.values())
