"""Folders of recordings, each with its transcript in a file of the same name."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from werflow.common.errors import Problems, WerflowError
from werflow.corpus.audio import AUDIO_ENDINGS
from werflow.corpus.manifest import as_id, ids_for
from werflow.corpus.text import MISSING_TEXT, UNREADABLE_TEXT, single_spaced
from werflow.corpus.transcripts import TRANSCRIPT_ENDINGS, read_transcript
from werflow_runtime.segments import Segment


class AudioFile(NamedTuple):
    """A recording that no manifest or data directory lists."""

    path: Path
    transcript: Path | None
    id: str
    speaker: str = ""
    """Empty if it is its own speaker."""


def printable(path: str | Path) -> str:
    """A path as text, even if its bytes are not UTF-8."""
    return os.fsencode(path).decode(errors="replace")


def files_by_stem(folder: Path, names: Iterable[str]) -> dict[str, dict[str, Path]]:
    """A folder's visible files, as `files[stem][ending]`. The stem of a.wav.txt is a."""
    files: dict[str, dict[str, Path]] = {}
    for name in sorted(name for name in names if not name.startswith(".")):
        stem, ending = os.path.splitext(name)
        if ending.lower() in TRANSCRIPT_ENDINGS and stem.lower().endswith(AUDIO_ENDINGS):
            stem = os.path.splitext(stem)[0]
        files.setdefault(single_spaced(stem), {})[ending.lower()] = folder / name
    return files


def first_of(files: dict[str, Path], endings: Sequence[str]) -> Path | None:
    """Of one stem's files, that with the earliest of `endings`."""
    return next((files[ending] for ending in endings if ending in files), None)


def _is_aside(folder: str, name: str) -> bool:
    """Whether a subfolder is hidden, or is a working folder of werflow's or its results."""
    working = folder if name == "results" else os.path.join(folder, name)
    is_working = os.path.exists(os.path.join(working, "config/config.yaml"))
    return is_working or name.startswith((".", "__MACOSX"))


def _pairs(root: Path) -> Iterator[tuple[Path, Path | None]]:
    """Each audio file below a folder, and its transcript. Of two formats, only one counts."""
    visited = set()
    for folder, inner, names in os.walk(root, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            inner.clear()
            continue
        visited.add(real)
        inner[:] = sorted(name for name in inner if not _is_aside(folder, name))
        for files in files_by_stem(Path(folder), names).values():
            if audio := first_of(files, AUDIO_ENDINGS):
                yield audio, first_of(files, TRANSCRIPT_ENDINGS)


def find_audio(root: Path) -> list[AudioFile]:
    """The recordings below a folder. Each folder in `root` is a speaker's."""
    if not (pairs := list(_pairs(root))):
        raise WerflowError(
            f"{root}: expected a Kaldi data directory (wav.scp or feats.scp), a manifest, or a "
            "folder with audio files in it."
        )
    inner = [printable(audio.relative_to(root)) for audio, _ in pairs]
    return [
        AudioFile(audio, transcript, key, as_id(path.partition("/")[0]) if "/" in path else "")
        for (audio, transcript), path, key in zip(pairs, inner, ids_for(inner), strict=True)
    ]


def read_audio_files(
    files: Sequence[AudioFile], problems: Problems, tiers: Sequence[str], transcribed: bool | None
) -> list[Segment]:
    """Each file as one segment, or as its turns. With no transcript, its text is None.

    `transcribed` says whether each should have a transcript. None: if any has.
    """
    expected = any(file.transcript for file in files) if transcribed is None else transcribed
    segments = []
    for path, transcript, key, speaker in files:
        whole = Segment(key, speaker or key, audio=str(path), place=str(path))
        try:
            segments += (
                read_transcript(whole, transcript, tiers, expected) if transcript else [whole]
            )
        except WerflowError as error:
            problems.error(str(error), UNREADABLE_TEXT, key)
            whole.text = "?"  # so that a split does not take it for one that has no transcript
            segments.append(whole)
        if expected and not transcript:
            problems.error(
                f"{path}: no .txt, .lab or .TextGrid file of this name is beside it. Add one.",
                MISSING_TEXT,
                key,
            )
    return segments
