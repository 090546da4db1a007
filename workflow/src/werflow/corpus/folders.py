"""Folders of recordings, each with its transcript in a file of the same name."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import av

from werflow.common.errors import Message, Problems, WerflowError
from werflow.corpus.audio import AUDIO_ENDINGS, is_command, on_channel, opened
from werflow.corpus.channels import assign_channels
from werflow.corpus.drafts import UNTRANSCRIBED, describe_untranscribed
from werflow.corpus.eaf import BROKEN_EAF, is_eaf, media_files
from werflow.corpus.manifest import as_id, ids_for
from werflow.corpus.text import MISSING_TEXT, UNREADABLE_TEXT, single_spaced
from werflow.corpus.tiers import count_overlapping
from werflow.corpus.transcripts import TRANSCRIPT_ENDINGS, is_from_elan, read_transcript
from werflow_runtime.files import ANNOTATE, LEDGER, written_by
from werflow_runtime.segments import Segment


class AudioFile(NamedTuple):
    """A recording that no manifest or data directory lists."""

    path: Path
    """The same as `transcript` for an ELAN file that is broken, or whose recording is missing."""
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
    listed = {name for name in names if not name.startswith(".")}
    for name in sorted(listed):
        stem, ending = os.path.splitext(name)
        if ending.lower() in TRANSCRIPT_ENDINGS and (
            stem in listed or stem.lower().endswith(AUDIO_ENDINGS)
        ):
            stem = os.path.splitext(stem)[0]
        files.setdefault(single_spaced(stem), {})[ending.lower()] = folder / name
    return files


def is_draft(transcript: Path) -> bool:
    """Whether `werflow transcribe` wrote this file, and nobody has corrected it."""
    return written_by(transcript) == "transcribe"


def transcript_among(files: dict[str, Path]) -> Path | None:
    """The transcript among one stem's files. A person's counts before one that werflow wrote."""
    transcripts = [files[ending] for ending in TRANSCRIPT_ENDINGS if ending in files]
    return (
        min(transcripts, key=lambda file: written_by(file) not in (None, ANNOTATE))
        if transcripts[1:]
        else next(iter(transcripts), None)
    )


@cache
def _media_endings() -> set[str]:
    """The endings of all formats that FFmpeg knows, those of pictures and subtitles too."""
    formats = (av.ContainerFormat(name) for name in av.formats_available)
    return {f".{ending}" for form in formats for ending in form.extensions}


def _has_audio(path: Path) -> bool:
    with suppress(WerflowError), opened(str(path)):
        return True
    return False


def _audio_among(files: dict[str, Path]) -> Path | None:
    """The recording among one stem's files. One with an unusual ending must open as audio."""
    if usual := [files[ending] for ending in AUDIO_ENDINGS if ending in files]:
        return usual[0]
    transcribed = not files.keys().isdisjoint(TRANSCRIPT_ENDINGS)
    candidates = (
        path
        for ending, path in files.items()
        if ending not in TRANSCRIPT_ENDINGS and (transcribed or ending in _media_endings())
    )
    return next(filter(_has_audio, (p for p in candidates if not is_command(p.name))), None)


def _is_aside(folder: str, name: str) -> bool:
    """Whether a subfolder is hidden, or is a working folder of werflow's or its results."""
    working = folder if name == "results" else os.path.join(folder, name)
    is_working = os.path.exists(os.path.join(working, "config/config.yaml"))
    return is_working or name.startswith((".", "__MACOSX"))


def linked_media(eaf: Path) -> list[Path]:
    """An ELAN file's media, the one to be read first. At a fault, itself, whose reading raises."""
    with suppress(WerflowError):
        return media_files(eaf)
    return [eaf]


def _stems(root: Path) -> Iterator[dict[str, Path]]:
    """The files of each stem below a folder, by their endings."""
    visited = set()
    for folder, inner, names in os.walk(root, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            inner.clear()
            continue
        visited.add(real)
        inner[:] = sorted(name for name in inner if not _is_aside(folder, name))
        yield from files_by_stem(Path(folder), names).values()


def _recordings(root: Path) -> Iterator[tuple[Path, Path, Path | None]]:
    """Each recording below a folder: the file that names it, its audio, and its transcript.

    Of two formats, only one counts. An ELAN file names its recording, wherever that lies.
    """
    stems = [(_audio_among(files), transcript_among(files)) for files in _stems(root)]
    media = {eaf: linked_media(eaf) for _, eaf in stems if eaf and is_eaf(eaf)}
    linked = {path.resolve().with_suffix("") for paths in media.values() for path in paths}
    for audio, transcript in stems:
        if transcript and transcript in media:
            yield transcript, media[transcript][0], transcript
        elif audio and not (linked and audio.resolve().with_suffix("") in linked):
            yield audio, audio, transcript


def find_audio(root: Path) -> list[AudioFile]:
    """The recordings below a folder. Each folder in `root` is a speaker's."""
    if not (recordings := list(_recordings(root))):
        raise WerflowError(
            f"{root}: expected a Kaldi data directory (wav.scp or feats.scp), a manifest, or a "
            "folder with audio files in it."
        )
    inner = [printable(named.relative_to(root)) for named, _, _ in recordings]
    return [
        AudioFile(audio, transcript, key, as_id(path.partition("/")[0]) if "/" in path else "")
        for (_, audio, transcript), path, key in zip(recordings, inner, ids_for(inner), strict=True)
    ]


def annotated_file(annotation: Path) -> AudioFile:
    """The recording of a TextGrid or an ELAN file that was named in its place."""
    if is_eaf(annotation):
        return AudioFile(linked_media(annotation)[0], annotation, as_id(printable(annotation.stem)))
    stems = files_by_stem(annotation.parent, os.listdir(annotation.parent)).values()
    audio = _audio_among(next((files for files in stems if annotation in files.values()), {}))
    if not audio:
        raise WerflowError(f"{annotation}: no recording of this name is beside it.")
    return AudioFile(audio, annotation, as_id(printable(audio.stem)))


def describe_draft(transcript: Path | None) -> Message:
    return (
        f"{transcript} is as `werflow transcribe` wrote it, so it is not taken for a transcript. "
        f"Correct it or, if all in its folder are right, delete {LEDGER} there."
    )


def transcribed_turns(segments: Sequence[Segment], problems: Problems) -> list[Segment]:
    """The segments, less the turns that no person has transcribed, which a warning counts."""
    kept = [segment for segment in segments if segment.status not in UNTRANSCRIBED]
    if left := [segment for segment in segments if segment.status in UNTRANSCRIBED]:
        problems.warn(describe_untranscribed(left))
    if count := count_overlapping(filter(is_from_elan, kept)):
        problems.warn(f"Turns that overlap an earlier one: {count}. Each keeps its own text.")
    return kept


def read_audio_files(
    files: Sequence[AudioFile],
    problems: Problems,
    tiers: Sequence[str],
    transcribed: bool | None,
    channel: int | None = None,
) -> list[Segment]:
    """Each file as one segment, or as its turns. With no transcript, its text is None.

    `transcribed` says whether each should have a transcript. None: if any has. Drafts count only if
    it is True, as in `align`: no model is trained or scored on a model's uncorrected output.
    """
    transcripts = {file.transcript for file in files if file.transcript}
    ignored = set() if transcribed else set(filter(is_draft, transcripts))
    expected = bool(transcripts - ignored) if transcribed is None else transcribed
    if ignored and transcribed is None and not expected:
        problems.warn(describe_draft(min(ignored)))
    segments = []
    for path, transcript, key, speaker in files:
        whole = Segment(key, speaker or key, audio=on_channel(str(path), channel), place=str(path))
        try:
            usable = transcript if transcript not in ignored else None
            if usable == path:
                media_files(path)
            parts = read_transcript(whole, usable, tiers) if usable else [whole]
            assign_channels(parts)
            segments += parts
        except WerflowError as error:
            if is_eaf(transcript or ""):  # with no turns read, there is nothing to leave out
                problems.error(str(error), BROKEN_EAF)
                continue
            problems.error(str(error), error.kind or UNREADABLE_TEXT, key)
            whole.text = "?"  # so that a split does not take it for one that has no transcript
            segments.append(whole)
        if expected and transcript in ignored:
            problems.error(describe_draft(transcript), MISSING_TEXT, key)
        elif expected and not transcript:
            problems.error(
                f"{path}: no .txt, .lab, .TextGrid or .eaf file of this name is beside it.",
                MISSING_TEXT,
                key,
            )
    return segments
