"""The inputs of `transcribe`, `align` and `score`, read as the workflow reads its datasets."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from operator import attrgetter
from pathlib import Path

from werflow.common.errors import Problems, WerflowError
from werflow.corpus.audio import is_command, skip_late_starts
from werflow.corpus.datasets import is_datadir, is_listed, read_dataset
from werflow.corpus.eaf import is_eaf
from werflow.corpus.folders import (
    AudioFile,
    annotated_file,
    files_by_stem,
    find_audio,
    linked_media,
    printable,
    read_audio_files,
    transcript_among,
)
from werflow.corpus.manifest import as_id, ids_for
from werflow.corpus.text import MISSING_TEXT, UNCHOSEN_TIERS, UNREADABLE_TEXT, single_spaced
from werflow.corpus.transcripts import has_tiers
from werflow.corpus.workbooks import WORKBOOK_ENDINGS
from werflow_runtime.segments import Segment

MANIFEST_ENDINGS = (".csv", ".tsv", ".json", ".jsonl", ".json.gz", ".jsonl.gz", *WORKBOOK_ENDINGS)
SPEAKER_RULES = ("folder", "file", "all")
NO_TIERS = ("none",)
"""As `tiers`: read no file beside a recording, so that each is one segment without text."""


@dataclass(frozen=True)
class InputSet:
    """Segments whose speakers are normalised apart from any other set's, as a dataset's are."""

    segments: list[Segment]
    folder: Path | None = None
    """Its Kaldi data directory."""


def is_manifest(path: Path) -> bool:
    return path.is_file() and path.name.lower().endswith(MANIFEST_ENDINGS)


def _read_listed(path: Path, problems: Problems, audio: bool) -> InputSet:
    folder = path if is_datadir(path) else None
    if folder and audio and not (folder / "wav.scp").exists():
        raise WerflowError(f"{folder}: this model reads audio, and there is no wav.scp here.")
    return InputSet(read_dataset(str(path), problems, audio), folder)


def named_files(named: Sequence[Path | Segment]) -> list[AudioFile]:
    """Files that were named one by one, each with the transcript beside it, and arrays."""
    listing = cache(lambda folder: files_by_stem(folder, os.listdir(folder)))
    paths = [path for path in named if isinstance(path, Path)]
    ids = dict(zip(paths, ids_for(list(map(printable, paths))), strict=True))

    def audio_file(given: Path | Segment) -> AudioFile:
        if isinstance(given, Segment):
            return AudioFile(Path(str(given.audio)), None, given.id)
        if has_tiers(given):
            return annotated_file(given)._replace(id=ids[given])
        transcript = transcript_among(listing(given.parent).get(single_spaced(given.stem), {}))
        if transcript and is_eaf(transcript):  # its times are those of the recording that it links
            return AudioFile(linked_media(transcript)[0], transcript, ids[given])
        return AudioFile(given, transcript, ids[given])

    return list(map(audio_file, named))


def _distinct(groups: Sequence[list[AudioFile]]) -> list[list[AudioFile]]:
    """The groups with each file only once, and with its path for an id that several have."""

    def identity(file: AudioFile) -> Path:  # several ELAN files may annotate one recording
        return (file.transcript or file.path).absolute()

    first = {identity(file): file for group in groups[::-1] for file in group}
    uses = Counter(file.id for file in first.values())
    return [
        [
            file._replace(id=as_id(printable(file.path).replace("/", " ")))
            if uses[file.id] > 1
            else file
            for file in group
            if first[identity(file)] is file
        ]
        for group in groups
    ]


def _with_speakers(files: Sequence[AudioFile], rule: str) -> list[AudioFile]:
    """The files with a speaker for each `folder` that they lie in, each `file`, or `all`."""
    folders = [os.path.dirname(os.path.abspath(file.path)) for file in files]
    distinct = list(dict.fromkeys(folders))
    readable = [os.fsencode(f"{folder}.d").decode(errors="backslashreplace") for folder in distinct]
    names = dict(zip(distinct, ids_for(readable), strict=True))
    return [
        file._replace(speaker={"folder": names[folder], "file": "", "all": "all"}[rule])
        for file, folder in zip(files, folders, strict=True)
    ]


def _read_bare(
    folders: Sequence[list[AudioFile]],
    named: Sequence[Path | Segment],
    problems: Problems,
    speakers: str | None,
    tiers: Sequence[str],
    transcribed: bool,
) -> list[InputSet]:
    """A set for each folder, and one for the named files. `speakers` makes them all one set."""
    groups, sets = _distinct([*folders, named_files(named)]), []
    if speakers:
        ruled = iter(_with_speakers([file for group in groups for file in group], speakers))
        groups = [[next(ruled) for _ in group] for group in groups]
    for number, files in enumerate(groups):
        if tuple(tiers) == NO_TIERS:
            files = [file._replace(transcript=None) for file in files]
        segments = read_audio_files(files, problems, tiers, transcribed)
        sets.append(sorted(segments, key=attrgetter("id")) if number < len(folders) else segments)
    skip_late_starts(every := [segment for segments in sets for segment in segments])
    return [InputSet(segments) for segments in ([every] if speakers else sets) if segments]


def _check_ids(segments: Sequence[Segment], problems: Problems) -> None:
    taken: set[str] = set()
    for segment in segments:
        if not segment.id or segment.id in taken:
            problems.error(
                f"{segment.place or segment.audio or 'the inputs'}: the id {segment.id!r} "
                "is empty or taken. Rename it, or give the inputs one at a time.",
                "ids",
            )
        taken.add(segment.id)


def _settle_transcripts(segments: Sequence[Segment], faults: Problems, transcribed: bool) -> None:
    """Clear the texts that could not be read. Without `transcribed`, that is no error."""
    kinds = (UNREADABLE_TEXT, UNCHOSEN_TIERS)
    errors = [error for kind in kinds for error in faults.errors.get(kind, ())]
    unreadable = set(map(faults.culprits.get, errors))
    culprits = set(faults.culprits.values())
    for segment in segments:
        if segment.id in unreadable:
            segment.text = None
        elif segment.text is None and not segment.status and segment.id not in culprits:
            where = segment.place or segment.id
            faults.error(f"{where}: there is no transcript. Add one.", MISSING_TEXT, segment.id)
    if not transcribed:
        for kind in (MISSING_TEXT, *kinds):
            faults.errors.pop(kind, None)
        if errors:
            faults.warn(f"{len(errors)} transcripts are passed over, such as {errors[0]}")


def read_inputs(
    given: Sequence[str | Path | Segment],
    problems: Problems,
    *,
    speakers: str | None = None,
    tiers: Sequence[str] = (),
    audio: bool = True,
    transcribed: bool = False,
) -> list[InputSet]:
    """The segments of datasets in the order given, then of bare folders, then of single files.

    - `given`: paths, and a segment for each array, which counts as a single file.
    - `speakers`: which bare files are one speaker's. By default, those of a folder's subfolder.
    - `tiers`: patterns for the tiers that hold speech, or `NO_TIERS`.
    - `audio`: False for a model that reads Kaldi's features.
    - `transcribed`: whether a missing or unreadable transcript is a fault.

    A fault of one segment goes to `problems` with its id as the culprit, and the segment stays.
    """
    if speakers not in (None, *SPEAKER_RULES):
        raise WerflowError(f"speakers is one of {', '.join(SPEAKER_RULES)}, not {speakers!r}.")
    if not given:
        raise WerflowError("name at least one audio file, folder, data directory or manifest.")
    faults, sets, folders, named = Problems(), [], [], dict[object, Path | Segment]()
    for location in given:
        if isinstance(location, Segment):
            named[location.id] = location
            continue
        path = Path(location).expanduser()
        with faults.collect():
            if not (path.is_file() or path.is_dir()):
                raise WerflowError(f"{path}: no such file or folder.")
            if not (audio or is_datadir(path)):
                raise WerflowError(
                    f"{path}: this model was trained on Kaldi's features, and cannot make them "
                    "from audio. Give a data directory with a feats.scp made as in training."
                )
            if is_manifest(path) or is_listed(path):
                sets.append(_read_listed(path, faults, audio))
            elif path.is_dir():
                folders.append(find_audio(path))
            elif is_command(path.name):
                raise WerflowError(f"{path}: a name that ends in | reads as a command. Rename it.")
            else:
                named[path.absolute()] = path
    sets += _read_bare(folders, list(named.values()), faults, speakers, tiers, transcribed)
    segments = [segment for inputs in sets for segment in inputs.segments]
    lengths = {
        array.audio: array.recording_seconds for array in given if isinstance(array, Segment)
    }
    for segment in segments:
        segment.recording_seconds = lengths.get(segment.audio, 0)
    _check_ids(segments, faults)
    _settle_transcripts(segments, faults, transcribed)
    problems.take(faults)
    return sets
